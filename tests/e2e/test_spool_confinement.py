"""In the spool, GDAL reads a delivery's sidecars, and nothing that they point to.

Each points to a FIFO, so a daemon that followed it would never finish.
"""

import os

from gis import TRANSFORM, gdal, load, make
from helpers import picture

SMALL = picture(40, 30, dtype="uint8")


def test_sidecars_lead_nowhere(spool, tmp_path):
    outside = tmp_path / "outside"
    os.mkfifo(outside)
    pointer = (
        '<VRTDataset rasterXSize="40" rasterYSize="30"><VRTRasterBand dataType="Byte"'
        f' subClass="VRTRawRasterBand"><SourceFilename>{outside}</SourceFilename>'
        "</VRTRasterBand></VRTDataset>"
    )
    overviews = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{outside}</MDI></Metadata>'
    for name, driver in (("a.tif", "GTiff"), ("b.jpg", "JPEG"), ("c.img", "ENVI")):
        make(spool.incoming / name, SMALL, driver=driver, located=False)
        grid = f"<GeoTransform>{str(TRANSFORM)[1:-1]}</GeoTransform>"
        spool.drop(f"{name}.aux.xml", f"<PAMDataset>{grid}{overviews}</PAMDataset>")
        spool.drop(f"{name}.ovr", pointer)
        spool.drop(f"{name}.aux", f"EHFA_HEADER_TAG{pointer}")

    inside = gdal.GetDriverByName("MEM").Create("", 40, 30)
    inside.SetMetadataItem("OVERVIEW_FILE", str(outside), "OVERVIEWS")
    embed = ["WRITE_METADATA=YES"]
    gdal.GetDriverByName("JP2OpenJPEG").CreateCopy(str(tmp_path / "d.jp2"), inside, options=embed)
    spool.drop("d.jp2", (tmp_path / "d.jp2").read_bytes())

    climb = "../" * 32
    systems = [outside, f"+init={outside}:1", f"+&#105;nit={outside}:1", f"DICT:{climb}{outside},1"]
    for index, system in enumerate(systems):
        make(spool.incoming / f"system{index}.tif", SMALL)
        spool.drop(f"system{index}.tif.aux.xml", f"<PAMDataset><SRS>{system}</SRS></PAMDataset>")
    for name, text in (("prj.prj", str(outside)), ("mask.tif.msk", pointer)):
        make(spool.incoming / f"{name.partition('.')[0]}.tif", SMALL, located=False)
        spool.drop(name, text)

    spool.drain(incomplete_timeout=0)
    assert sorted(path.stem for path in spool.output.glob("*.tif")) == ["a", "b", "c", "d"]
    for name in "ab":
        assert load(spool.output / f"{name}.tif").GetGeoTransform() == TRANSFORM
    assert len(spool.errors()) == len(systems) + 2
