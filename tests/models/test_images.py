import base64
import io
import os
import struct
import zlib
from datetime import datetime
from pathlib import Path

import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from desktop_agent import call, config
from desktop_agent.api import Data
from desktop_agent.documents import images
from tests.support import fake_ollama
from tests.support.fake_cloud import build_anthropic_reply, build_text_reply
from tests.support.trees import ScriptedApprover, block

HEIC = Path(__file__).parents[1] / "support/red.heic"  # 64 by 32, taken on 2021-06-05
GPS_IFD = 0x8825
EXIF_IFD = 0x8769
ORIENTATION_TAG = 0x0112


def create_photo(path, size=(3000, 2000)):
    """Save a JPEG with Exif orientation 6. Upright, it is in portrait format and its upper half is red."""
    image = Image.new("RGB", size, "blue")
    exif = Image.Exif()
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    exif[ORIENTATION_TAG] = 6
    exif[EXIF_IFD] = {0x9003: "2021:06:05 23:59:00"}
    exif[GPS_IFD] = {1: "N", 2: (52.0, 31.0, 0.0)}
    image.save(path, exif=exif, comment=b"private remark")
    return path


def load_image(source):
    with Image.open(io.BytesIO(base64.b64decode(source)) if isinstance(source, str) else source) as image:
        image.load()
        return image


def list_tool_results(agent):
    return [message.content for message in agent.model.prompts[-1].messages if message.role == "tool"]


@pytest.mark.parametrize("size", ["8B", "3B"])
def test_named_image_is_sent_scaled_upright_and_without_metadata(ollama, chat, directory, size):
    ollama.add("big:8b", size, capabilities=["completion", "tools", "vision"])
    ollama.replies = [fake_ollama.make_text_chunks("The total is 48.20.")]
    create_photo(directory / "receipt.jpg")
    assert chat("big:8b").run("What is the total on receipt.jpg?") == "The total is 48.20."
    (data,) = ollama.chats[0]["messages"][-1]["images"]
    sent_image = load_image(data)
    assert sent_image.size == (853, 1280) and sent_image.getpixel((400, 100))[0] > 200
    assert not sent_image.getexif() and b"private" not in base64.b64decode(data)


def test_pasted_image_is_sent_only_to_vision_models(remote_providers, ollama, chat):
    config.get_attachments_directory().mkdir()
    Image.new("RGBA", (40, 30)).save(pasted := config.get_attachments_directory() / "Pasted.png")
    remote_providers.replies = [build_text_reply("Nothing"), build_anthropic_reply("Blank")]
    ollama.replies = [fake_ollama.make_text_chunks("ok")]
    agent = chat("gpt-4o")
    agent.run("What is this?", [pasted])
    url = remote_providers.chats[0]["messages"][-1]["content"][1]["image_url"]["url"]
    assert load_image(url.removeprefix("data:image/jpeg;base64,")).getpixel((5, 5)) == (255, 255, 255)
    chat("claude-haiku-4-5", session=agent.session.id).run("Sure?")
    assert remote_providers.chats[1]["messages"][0]["content"][1]["source"]["data"] in url
    chat("big:8b", session=agent.session.id).run("And you?")
    first = ollama.chats[0]["messages"][1]
    assert "images" not in first and "cannot see" in first["content"]


def test_missing_vision_is_reported_only_when_needed(create_agent, directory):
    create_photo(directory / "cat.jpg", (30, 20))
    assert "scripted cannot see pictures" in create_agent("A cat.").run("What is this?", ["cat.jpg"])
    assert (
        create_agent(call("move_file", source="cat.jpg", destination="Pets/"), "Moved.").run("Move cat.jpg") == "Moved."
    )


def test_view_picture_sends_image(ollama, chat, directory):
    ollama.add("big:8b", "8B", capabilities=["completion", "tools", "vision"])
    ollama.replies = [
        fake_ollama.make_call_chunks("view_picture", {"path": "a.jpg"}),
        fake_ollama.make_text_chunks("It shows 250 cats."),
    ]
    create_photo(directory / "a.jpg", (30, 20))
    agent = chat("big:8b", tools=["view_picture"])
    assert agent.run("Which photo has cats?") == "It shows 250 cats."
    result, shown = ollama.chats[1]["messages"][-2:]
    Data().delete_chat(agent.session.id)
    assert list(config.get_attachments_directory().iterdir()) == []
    assert result["role"] == "tool" and "a.jpg" in shown["content"] and load_image(shown["images"][0]).size == (20, 30)


def test_omitted_images_are_reported(ollama, chat, directory):
    ollama.add("big:8b", "8B", capabilities=["completion", "tools", "vision"])
    ollama.replies = [fake_ollama.make_text_chunks("ok")]
    (directory / "broken.png").write_text("no picture")
    attached = [directory / "broken.png", *(create_photo(directory / f"{n}.jpg", (30, 20)) for n in range(3))]
    answer = chat("big:8b", context_size=8192).run("Compare them", attached)
    assert "broken.png could not be shown" in answer and "first 2 pictures, of 4" in answer
    assert len(ollama.chats[0]["messages"][-1]["images"]) == 1


def test_small_model_script_resizes_and_sorts_by_date(create_agent, directory):
    create_photo(directory / "a.jpg")
    (directory / "b.heic").write_bytes(HEIC.read_bytes())
    Image.new("P", (10, 10)).save(directory / "c.png")
    os.utime(directory / "c.png", (0, datetime(2019, 3, 1, 12).timestamp()))
    code = 'for f in files("*"):\n    resize_picture(f, picture_date(f)[:4] + "/" + f[0] + ".jpg", width=40)'
    agent = create_agent(block(code), small=True, intent="images")
    assert "holds no date" in agent.run("Shrink the photos to 40 pixels wide, in folders by the year taken")
    output_images = {str(path.relative_to(directory)): load_image(path) for path in directory.glob("*/*")}
    assert {name: agent.size for name, agent in output_images.items()} == {
        "2021/a.jpg": (40, 60),
        "2021/b.jpg": (40, 20),
        "2019/c.jpg": (10, 10),
    }
    for name in ("2021/a.jpg", "2021/b.jpg"):
        assert (
            images.read_capture_date(str(directory / name)) == "2021-06-05"
            and output_images[name].getexif().get(ORIENTATION_TAG, 1) == 1
        )


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".avif"])
def test_conversion_round_trip_keeps_orientation_and_date(tmp_path, suffix):
    converted_file = str(tmp_path / f"converted{suffix}")
    restored_file = str(tmp_path / "restored.jpg")
    images.write_image(converted_file, str(create_photo(tmp_path / "a.jpg", (60, 40))), suffix, 0, 0)
    assert (
        images.write_image(restored_file, converted_file, ".jpg", 20, 0) == (20, 30)
        and load_image(Path(restored_file)).getpixel((9, 2))[0] > 200
    )
    assert images.read_capture_date(converted_file) == images.read_capture_date(restored_file) == "2021-06-05"
    assert load_image(Path(restored_file)).getexif().get_ifd(GPS_IFD)[1] == "N"


@pytest.mark.parametrize(
    ("tool_call", "has_position", "message"),
    [
        (call("resize_picture", path="a.jpg", new_path="b.jpg", width=20), False, "do not hold the GPS position"),
        (call("resize_picture", path="a.jpg", new_path="a.jpg", width=20), True, "still hold the GPS position"),
        (call("convert_picture", path="a.jpg", new_path="b.webp"), True, "still hold the GPS position"),
    ],
)
def test_gps_position_is_removed_from_resized_copy_and_reported(
    create_agent, directory, tool_call, has_position, message
):
    create_photo(directory / "a.jpg", (60, 40))
    assert message in create_agent(tool_call, "Done.").run("Go")
    assert bool(load_image(directory / tool_call.args["new_path"]).getexif().get_ifd(GPS_IFD)) == has_position


def test_image_converts_to_pdf(create_agent, directory):
    create_photo(directory / "a.jpg", (60, 40))
    create_agent(call("convert_picture", path="a.jpg", new_path="a.pdf"), "ok").run("go")
    with pypdfium2.PdfDocument(directory / "a.pdf") as document:
        assert document.get_page_size(0) == (40, 60)


def test_lossy_or_invalid_conversion_is_refused(create_agent, directory):
    before = create_photo(directory / "a.jpg", (30, 20)).read_bytes()
    frames = [Image.new("RGB", (9, 9), color) for color in ("red", "blue")]
    frames[0].save(directory / "b.gif", save_all=True, append_images=frames[1:])
    header = b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 1, 0, 0, 0, 0)
    chunks = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in (header, b"IDAT", b"IEND"))
    (directory / "vast.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    calls = [
        call("convert_picture", path="b.gif", new_path="a.jpg"),
        call("convert_picture", path="b.gif", new_path="b.png"),
        call("convert_picture", path="vast.png", new_path="vast.jpg"),
        call("convert_picture", path="a.jpg", new_path="a.txt"),
        call("resize_picture", path="a.jpg", new_path="c.jpg"),
        call("resize_picture", path="a.jpg", new_path="a.jpg", width=5),
    ]
    agent = create_agent(calls, "ok", confirm=(approver := ScriptedApprover(True)))
    agent.run("go")
    expected = ["already exists", "animation", "million pixels", "must end in", "Give a width", "5 by"]
    assert all(words in result for words, result in zip(expected, list_tool_results(agent), strict=True))
    assert [change.path for change in approver.requests[0].changes] == ["a.jpg"]
    agent.undo()
    assert (directory / "a.jpg").read_bytes() == before


@settings(max_examples=60)
@given(
    st.sampled_from(
        [("1", 1), ("L", 128), ("LA", (128, 255)), ("I;16", 32896), ("CMYK", (0, 0, 0, 127)), ("RGBA", "grey")]
    ),
    st.sampled_from(sorted(set(images.OUTPUT_FORMATS) - {".pdf"})),
    st.tuples(st.integers(1, 90), st.integers(1, 90)),
    st.tuples(st.integers(0, 120), st.integers(0, 120)),
)
def test_resized_image_fits_bounds_and_keeps_brightness(tmp_path, kind, suffix, size, box):
    source = tmp_path / "source.tif"
    target = tmp_path / f"target{suffix}"
    Image.new(kind[0], size, kind[1]).save(source)
    width, height = images.write_image(str(target), str(source), suffix, *box)
    scale = min(1, *(limit / side for limit, side in zip(box, size, strict=True) if limit), 1)
    assert (
        load_image(target).size == (width, height)
        and max(abs(width - size[0] * scale), abs(height - size[1] * scale)) <= 1
    )
    assert load_image(target).convert("L").getpixel((0, 0)) == pytest.approx(255 if kind[0] == "1" else 128, abs=4)
