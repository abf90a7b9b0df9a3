"""Both pages in headless Chromium."""

import base64
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from helpers import DEVICES, ROOT, picture, read_tiff, succeeds, wait_until, write_tiff
from tuning import collared, write_kernel

pytestmark = pytest.mark.unsanitized

MARKUP = "<img src=x onerror=alert(1)>&amp;"


def by_id(name):
    return f'[id="{name}"]'


def settle(page):
    page.find("#viewport[aria-busy=false]")
    page.driver.execute_async_script("requestAnimationFrame(arguments[0])")


def open_tuner(page, tuner):
    page.driver.get(tuner.url)
    settle(page)


def drawn(page, width, height):
    """The middle of the canvas, as (RGB, rows, columns)."""
    settle(page)
    script = """const [w, h] = arguments, canvas = document.getElementById("scene");
        const x = Math.round((canvas.width - w) / 2), y = Math.round((canvas.height - h) / 2);
        const { data } = canvas.getContext("2d").getImageData(x, y, w, h);
        return btoa(Array.from(data, (byte) => String.fromCharCode(byte)).join(""));"""
    rgba = np.frombuffer(base64.b64decode(page.run(script, width, height)), "uint8")
    return rgba.reshape(height, width, 4).transpose(2, 0, 1)[:3]


def probed(page, place):
    """[[before, after] for each band], once those of the pixel at `place` have come."""
    page.await_text("#place", place)
    settle(page)
    cells = wait_until(lambda: "…" not in (cells := page.read("#values td")) and cells)
    return [cells[i : i + 2] for i in range(0, len(cells), 2)]


def test_tuning_by_keyboard_draws_what_the_saved_job_gives(tmp_path, page, tune):
    pixels, job = picture(200, 120, 3, "uint8"), tmp_path / "job.ini"
    scene = write_tiff(tmp_path / "in.tif", pixels)
    open_tuner(page, tune(scene, "-c", job, "-s", "input.range=0 255"))
    page.tab_to("#viewport")
    page.press("1", "TAB", "HOME")
    page.tab_to(by_id("wallis.window-slider"))
    page.press("LEFT", "LEFT")
    page.tab_to("#stage")
    page.press("stretch", "TAB", "ENTER")
    page.tab_to("#stretch-up")
    page.press("ENTER")
    assert page.focused() == "stretch-up"
    page.tab_to(by_id("stretch.gamma"))
    page.press("1.3")
    page.press("s", holding="CONTROL")
    page.await_text("#saved", "Saved")

    lines = set(job.read_text().splitlines())
    assert {"pipeline = stretch, wallis", "window = 55", "gamma = 1.3"} <= lines
    succeeds("run", scene, tmp_path / "out.tif", "-c", job, "-d", DEVICES)
    result = read_tiff(tmp_path / "out.tif")
    assert_array_equal(drawn(page, 200, 120), result)

    page.find("#divider").send_keys("")
    page.press("END")
    assert_array_equal(drawn(page, 200, 120), pixels)
    page.tab_to("#viewport", backwards=True)
    page.press("RIGHT", "RIGHT", "UP", holding="SHIFT")
    expected = np.stack([pixels[:, 59, 102], result[:, 59, 102]], axis=1)
    assert probed(page, "102, 59") == expected.astype(str).tolist()


def test_pointer_pans_zooms_and_reads_pixels(tmp_path, page, tune):
    scene = collared(tmp_path / f"{MARKUP}.tif")
    tuner = tune(scene, "-p", "none")
    open_tuner(page, tuner)
    assert page.read("#name") == [scene.name]
    viewport, pixels = page.find("#viewport"), read_tiff(scene)
    page.find("#actual").click()
    page.mouse().move_to_element_with_offset(viewport, -140, -90).perform()
    assert probed(page, "1") == [["nodata"] * 2] * 3

    page.mouse().double_click().perform()
    page.await_text("#zoom", "200%")
    page.turn_wheel(viewport, -140, -90, -240)
    page.await_text("#zoom", "400%")
    page.mouse().move_by_offset(80, 40).perform()
    x, y = map(int, page.read("#place")[0].split(", "))
    assert abs(x - 30) <= 1 and abs(y - 20) <= 1
    page.mouse().click_and_hold().move_by_offset(-160, -80).release().perform()
    page.mouse().move_by_offset(160, 80).perform()
    page.find("#colour").click()
    page.find("#bands select").send_keys("3")
    assert probed(page, f"{x + 40}, {y + 20}") == [[str(pixels[2, y + 20, x + 40])] * 2]
    assert len(page.read("figure polygon")) == 2
    assert any("w=300" not in address and "api/view" in address for address in page.requests())

    page.mouse().drag_and_drop_by_offset(page.find("#divider .grip"), -100, 0).perform()
    assert 30 < int(page.read("#divider", "ariaValueNow")[0]) < 45
    assert all(address.startswith(tuner.url.split("?")[0]) for address in page.requests())


def test_stages_are_edited_and_downloaded(tmp_path, page, tune, scene):
    where = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", where)
    open_tuner(page, tune(scene, "-p", "msr,wallis,highboost", "-s", "wallis.window=31"))
    assert page.read(by_id("wallis.window-help"))[0] in succeeds("stages", "wallis").stdout
    for button in ("msr-remove", "highboost-use", "add"):
        page.find(by_id(button)).click()
    page.find(by_id("wallis:2.contrast")).send_keys("x\n")
    page.await_text("#notices .bad", "contrast cannot be '0.85x'")
    assert page.read("[aria-invalid=true]", "id") == ["wallis:2.contrast"]
    page.find(by_id("wallis:2-reset")).click()

    page.driver.refresh()
    settle(page)
    assert page.read("#notices li") == []
    page.find("#download").click()
    wait_until((tmp_path / "scene.ini").exists)
    lines = (tmp_path / "scene.ini").read_text().splitlines()
    assert [line for line in lines if line.startswith(("pipeline", "window"))] == [
        "pipeline = wallis, wallis:2",
        "window = 31",
        "window = 63",
    ]


def test_a_preset_replaces_the_stages_and_another_presets_keys(tmp_path, page, tune, scene):
    job = tmp_path / "job.ini"
    job.write_text("[job]\npreset = matching\n[output]\ncompress = lzw\n")
    open_tuner(page, tune(scene, "-c", job))
    assert page.read(by_id("output.type"), "value") == ["uint8"]
    page.tab_to("#preset")
    page.press("hyperspectral", "TAB", "ENTER")
    assert page.read(by_id("output.type"), "value") == ["same"]
    page.press("s", holding="CONTROL")
    page.await_text("#saved", "Saved")
    assert "compress = lzw" in job.read_text() and "[wallis]" not in job.read_text()
    for name, words in (("saved", ["-c", job]), ("named", ["--preset", "hyperspectral"])):
        succeeds(
            "run",
            scene,
            tmp_path / f"{name}.tif",
            *words,
            "-d",
            DEVICES,
            "-s",
            "output.compress=none",
        )
    assert_array_equal(read_tiff(tmp_path / "saved.tif"), read_tiff(tmp_path / "named.tif"))


def test_a_preset_says_that_it_cannot_pick_bands_here(tmp_path, page, tune):
    scene = tmp_path / "six.tif"
    succeeds("generate", scene, "--size", "300", "--bands", "6")
    for words, picks in (([], True), (["--preset", "basemap"], False)):
        presets = json.loads(tune(scene, *words).get("scene"))["presets"]
        picking = {preset["name"] for preset in presets if preset["picksBands"]}
        assert ("basemap" in picking) == picks and "denoise" not in picking
    open_tuner(page, tune(scene))
    page.tab_to("#preset")
    page.press("basemap", "TAB", "ENTER")
    page.await_text("#notices .warn", "--preset basemap")


def test_dragged_slider_asks_only_for_its_first_and_last_value(page, tune, scene):
    tuner = tune(scene, "-p", "stretch")
    open_tuner(page, tuner)
    probed(page, "150, 100")
    before = sum("api/view" in address for address in page.requests())
    drag = """const slider = document.getElementById("stretch.gamma-slider");
        performance.now = () => 0; // so that the first request never grows old
        for (let stop = 0; stop <= slider.max; stop++) {
            slider.value = stop;
            slider.dispatchEvent(new Event("input"));
        }"""
    last = tuner.values("[job]\npipeline=stretch\n[stretch]\ngamma=10", 150, 100, 1, 1, grey=0)
    page.run(drag)
    assert probed(page, "150, 100")[0][1] == f"{last.item():.0f}"
    assert sum("api/view" in address for address in page.requests()) == before + 2


def test_sliders_end_on_allowed_values(page, tune, scene):
    tuner = tune(scene, "-s", f"engine.kernel_dir={ROOT}/kernels/examples")
    open_tuner(page, tuner)
    script = """const [stages, done] = arguments;
        import("/stops.js").then(({ scaleOf }) => done(stages.flatMap((stage) =>
            stage.params.map((param) => [stage.name, param.name, scaleOf(param)]))));"""
    scales = page.driver.execute_async_script(script, json.loads(tuner.get("stages"))["stages"])
    sliders = [row for row in scales if row[2]]
    assert len(sliders) > 25
    for stage, key, scale in sliders:
        assert 5 < len(scale["stops"]) < 250, key
        for stop in scale["stops"][0], scale["stops"][-1]:
            reply = tuner.ask("job", f"[{stage}]\n{key} = {stop}{scale['suffix']}")
            # Keys may still clash, as stretch.low does with stretch.high.
            assert reply.code == 200 or b"must" in reply.body and b"cannot be" not in reply.body


def test_saved_kernel_shows_its_errors_and_then_its_result(tmp_path, page, tune, scene):
    folder = tmp_path / "kernels"
    folder.mkdir()
    tuner = tune(scene, "-p", "none", "-s", f"engine.kernel_dir={folder}")
    open_tuner(page, tuner)
    kernel = write_kernel(folder / "mine.kernel", "return oops;", f"//! help: {MARKUP}")
    page.find("#stage [label='Your kernels'] option").click()
    page.find("#add").click()
    assert "oops" in page.await_text("#notices .bad", "mine.kernel:4")
    assert page.read("#steps .help") == [MARKUP]

    write_kernel(kernel, "return level;", "//! param: float level = 9 (0..20) how grey")
    page.await_text(by_id("mine.level-help"), "how grey")
    assert probed(page, "150, 100")[0][1] == "9"
    assert page.read("#notices li") == []
    assert page.focused() == "mine-fold"

    tuner.stop()
    page.await_text("#notices .bad", "does not answer")


def test_status_page_follows_the_spool(page, spool, tiff):
    for name in ("bay.tif", f"{MARKUP}.tif", "bad\u202e.tif"):
        spool.drop(name, tiff)
    spool.drop("bad\u202e.ini", "[wallis]\nwindow = <b>\n")
    spool.drop("cut.tif", tiff[:-100])
    held = spool.fault("sync *.result.tmp", "hold", gated=True)
    url = spool.serve({"log.baseline": "sampled"}, env=held)
    page.driver.get(url)
    page.find("#running progress")
    page.await_text("#queue li", "cut.tif")
    spool.lift()
    page.await_text("#counts li", "2\ndone")
    failure = page.await_text("#failures li", "wallis.window cannot be '<b>'")
    assert "\u202e" not in failure
    page.await_text("#recent .warn", f"{MARKUP}.tif has no georeferencing")
    wait_until(lambda: [w > 0 for w in page.read("#recent img", "naturalWidth")] == [True, True])
    assert page.read("#health") == ["Healthy"]
    assert page.read("#devices .name")[0] == spool.status()["devices"][0]["name"]

    page.tab_to("#plot svg")
    shown = []
    for key in ("HOME", "RIGHT"):
        page.press(key)
        shown.append(page.read("#plot figcaption")[0].split(": ")[0])
    assert sorted(shown) == sorted(spool.order())  # they ran side by side, and may end either way
    assert all(address.startswith(url) for address in page.requests())
    spool.stop()
    page.await_text("#fault", "does not answer")
