"""input.dataset: a TIFF's pages, and a container's arrays."""

import numpy as np
import pytest
import tifffile

from batching import counts
from gis import assert_reads_as, convert, gdal, refused, valid
from helpers import picture, read_tiff


def test_page_by_number(tmp_path):
    pages = [picture(40 + 10 * number, 30, seed=number) for number in range(3)]
    seen = pages[1][0] > 128
    with tifffile.TiffWriter(source := tmp_path / "a.tif") as file:
        for number, page in enumerate(pages):
            file.write(page[0], metadata=None)
            if number == 1:
                file.write(seen, subfiletype=4, photometric="mask", metadata=None)
            file.write(page[0, ::2, ::2], subfiletype=1, metadata=None)
    assert "input.dataset chooses another" in convert(source)[1]
    assert "several pages" not in convert(source, {"input.dataset": 1})[1]
    assert np.array_equal(valid(convert(source, {"input.dataset": 2})[0]), seen)
    assert valid(assert_reads_as(source, pages[2], {"input.dataset": 3})).all()
    for wrong in (0, 4, "red"):
        assert "it has pages 1 to 3" in refused(source, {"input.dataset": wrong}, 78)


def container(path, names):
    """Returns each array's samples. GDAL takes the file for netCDF or HDF5 by its extension."""
    file = gdal.GetDriverByName("netCDF").CreateMultiDimensional(str(path))
    root = file.GetRootGroup()
    group = root.CreateGroup("grid")
    axes = [root.CreateDimension(name, None, None, size) for name, size in (("y", 20), ("x", 30))]
    arrays = {}
    for seed, name in enumerate(names):
        row = picture(30, 1, seed=seed)
        arrays[name] = row.repeat(20, 1)  # the drivers disagree on which row is the first
        array = (group if "/" in name else root).CreateMDArray(
            name.split("/")[-1], axes, gdal.ExtendedDataType.Create(gdal.GDT_UInt16)
        )
        array.Write(arrays[name][0])
    return arrays


@pytest.mark.parametrize("name", ["a.nc", "a.h5"])
def test_array_by_name(tmp_path, name):
    arrays = container(source := tmp_path / name, ["sst", "grid/sst", "grid/wind speed"])
    assert "input.dataset chooses another" in convert(source)[1]
    for typed, meant in [
        ("sst",) * 2,
        ("/grid/sst", "grid/sst"),
        ("wind speed", "grid/wind speed"),
    ]:
        assert_reads_as(source, arrays[meant], {"input.dataset": typed})
    error = refused(source, {"input.dataset": "ice"}, 78)
    assert "asks for 'ice'; choose from" in error and "grid/sst" in error


@pytest.mark.parametrize("name", ["a.nc", "a.h5"])
def test_only_array(tmp_path, name):
    arrays = container(source := tmp_path / name, ["sst"])
    assert_reads_as(source, arrays["sst"], {"input.dataset": "sst"})
    assert "it has only" in refused(source, {"input.dataset": "ice"}, 78)


def test_batch_takes_netcdf_files_and_prints_no_traces(archive):
    (archive.root / "in").mkdir(exist_ok=True)
    arrays = [container(archive.root / "in" / name, ["sst", "ice"]) for name in ("a.nc", "b.nc4")]
    done = archive.batch("-p", "none", "-s", "input.dataset=ice")
    assert counts(done) == (2, 0, 0) and "HDF5" not in done.stderr
    assert np.array_equal(read_tiff(archive.out / "b.tif"), arrays[1]["ice"])


def test_spool_takes_a_page_but_no_container(spool, tmp_path):
    pages = [picture(40, 30, seed=number) for number in range(2)]
    for page in pages:
        tifffile.imwrite(tmp_path / "a.tif", page[0], append=True, metadata=None)
    container(tmp_path / "b.h5", ["sst", "ice"])
    spool.drop("default.ini", "[job]\npipeline = none\n[input]\ndataset = 2\n")
    for name in ("a.tif", "b.h5"):
        spool.drop(name, (tmp_path / name).read_bytes())
    spool.drain()
    assert np.array_equal(read_tiff(spool.output / "a.tif"), pages[1])
    assert "not in a format that the spool reads" in "".join(spool.errors())
