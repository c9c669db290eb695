"""The capability probe, the speed measurements, and the suggestions that follow from them."""

import asyncio

import pytest

from desktop_agent.core.messages import Call, Message, Prompt, Reply
from desktop_agent.models.ollama import hardware, probe, setup
from desktop_agent.models.ollama.client import OllamaModel
from tests.support.fake_ollama import DONE

ON_CPU = {"name": "big:8b", "size": 100, "size_vram": 0}
ON_GPU = ON_CPU | {"size_vram": 100}


async def prepare(ollama):
    return await OllamaModel("big:8b", ollama.host, None, None).prepare()


@pytest.fixture
def set_hardware(monkeypatch):
    def apply(memory=16e9, cores=4, gpu_memory=0):
        monkeypatch.setattr(hardware, "get_total_memory", lambda: memory)
        monkeypatch.setattr(hardware, "get_core_count", lambda: cores)
        monkeypatch.setattr(hardware, "get_gpu_memory", lambda: gpu_memory)

    return apply


@pytest.mark.parametrize(("parameter_size", "passes"), [("8.0B", False), ("4B", True)])
async def test_probe_result_decides_regardless_of_parameter_size(ollama, parameter_size, passes):
    ollama.add("big:8b", parameter_size)
    ollama.passes_probe = passes
    assert (await prepare(ollama)).capable == passes


async def test_slow_computer_ends_probe_after_first_tiny_request(ollama):
    ollama.read_speed = 22
    ollama.write_speed = 6.6
    capabilities = await prepare(ollama)
    await prepare(ollama)
    (request,) = ollama.probes
    assert not capabilities.capable
    assert capabilities.estimate_seconds(220, 66) == pytest.approx(20)
    assert "tools" not in request
    assert request["options"]["num_ctx"] == capabilities.context_size  # another value would reload the model


async def test_probe_runs_once_per_digest(ollama):
    assert all(result.capable for result in await asyncio.gather(prepare(ollama), prepare(ollama)))
    assert (await prepare(ollama)).capable
    assert len(ollama.probes) == 1 + len(probe.CASES)
    ollama.models["big:8b"]["digest"] = "republished"
    ollama.passes_probe = False
    assert not (await prepare(ollama)).capable


async def test_loaded_model_on_cpu_is_probed_only_after_it_is_unloaded(ollama):
    ollama.loaded = [ON_CPU]
    assert not (await prepare(ollama)).capable
    assert ollama.probes == []
    ollama.loaded = []
    assert (await prepare(ollama)).capable


async def test_unmeasured_model_on_gpu_is_probed(ollama):
    ollama.loaded = [ON_GPU]
    assert (await prepare(ollama)).capable


@pytest.mark.parametrize(("loaded", "expected_read_speed"), [([], 20), ([ON_CPU], None)])
async def test_reply_durations_give_speeds_unless_prompt_may_be_cached(ollama, loaded, expected_read_speed):
    ollama.add("big:8b", "8B", capabilities=["completion"])
    ollama.loaded = loaded
    counts = {"prompt_eval_count": 200, "prompt_eval_duration": 10e9, "eval_count": 21, "eval_duration": 4e9}
    ollama.replies = [[DONE | counts]]
    await OllamaModel("big:8b", ollama.host, None, None).reply(Prompt([Message("user", "hi")]), print)
    capabilities = await prepare(ollama)
    assert (capabilities.read_speed, capabilities.write_speed) == pytest.approx((expected_read_speed, 5))
    assert ollama.probes == []


async def test_damaged_profile_is_measured_again(ollama, home):
    await prepare(ollama)
    (path,) = home.glob("model-profiles/*.json")
    path.write_text('{"speed": ')
    assert (await prepare(ollama)).capable


def test_probe_case_rejects_wrong_and_extra_calls():
    def write(content):
        return Call("write_file", {"path": "rooms.csv", "content": content})

    case = probe.CASES[1]
    correct = write("guest,status\nOsei,paid\nMora,open\n")
    assert case.check_reply(Reply("", (correct,)))
    assert not case.check_reply(Reply("", (write(case.steps[0][1]),)))
    assert not case.check_reply(Reply("", (correct, Call("delete_file", {"path": "rooms.csv"}))))
    assert not case.check_reply(Reply("I removed them."))


@pytest.mark.parametrize(
    ("computer", "expected"),
    [
        ({"memory": 4e9}, "qwen3.5:2b"),
        ({"memory": 8e9}, "qwen3.5:4b"),
        ({"memory": 32e9}, "qwen3.5:4b"),
        ({"memory": 32e9, "cores": 2}, "qwen3.5:2b"),
        ({"gpu_memory": 4e9}, "qwen3.5:4b"),
        ({"gpu_memory": 8.5e9}, "qwen3.5:9b"),
    ],
)
def test_first_suggestion_depends_on_memory_and_processor(set_hardware, computer, expected):
    set_hardware(**computer)
    assert setup.list_suggestions()[0].source == expected


@pytest.mark.parametrize(
    ("read_speed", "write_speed", "expected"), [(15, 5, "qwen3.5:2b"), (50, 8, None), (400, 40, "qwen3.5:9b")]
)
async def test_measured_speed_decides_alternative(ollama, set_hardware, read_speed, write_speed, expected):
    set_hardware()
    ollama.add("mid:4b", "4.2B", size=3.4e9, capabilities=["completion"])
    ollama.read_speed = read_speed
    ollama.write_speed = write_speed
    report = await setup.measure_model("ollama/mid:4b", ollama.host, print)
    assert report.task_seconds == pytest.approx(1000 / read_speed + 120 / write_speed)
    assert (report.alternative and report.alternative.source) == expected
