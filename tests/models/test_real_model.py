"""The embedded model itself, on pictures that are drawn here."""

import json
from pathlib import Path

import pytest

from robot_controller.config.memory import PersonaSettings
from robot_controller.config.model import EMBEDDED_MODEL, ModelSettings
from robot_controller.config.settings import Settings
from robot_controller.content import Message
from robot_controller.errors import ControllerError
from robot_controller.memory.entries import Heard, Said
from robot_controller.memory.memory import Memory
from robot_controller.memory.persona import Briefing, Persona
from robot_controller.models.base import ModelError, Request
from robot_controller.models.embedded.jobs import Interrupted, Job
from robot_controller.models.factory import bare_model
from robot_controller.vision.base import Keyframe
from tests.support import local_servers
from tests.support.asking import ask, circle, notices, question, supervised
from tests.support.rehearsal import ScriptedModel
from tests.support.running import running

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
RED, BLUE = circle("red"), circle("blue")
COLOUR = "What colour is the circle?"


@pytest.fixture(scope="module")
def loaded():
    from robot_controller.models.embedded.loading import load

    return load(EMBEDDED_MODEL)


class Alone:
    """Stands in for `Jobs`. It interrupts at the checks whose numbers are in `at`."""

    def __init__(self, at=()):
        self.at, self.checks = at, 0

    def check(self, job, **doing):
        self.checks += 1
        if self.checks in self.at:
            raise Interrupted


@pytest.fixture
def engine(loaded):
    return engine_with(loaded, Alone())


def engine_with(loaded, jobs):
    from robot_controller.models.embedded.loading import engine_for

    return engine_for(EMBEDDED_MODEL, *loaded, jobs)


def work(engine, request, kind="reply", max_tokens=8):
    pieces = []
    finished = engine.work(
        Job(kind, request, pieces.append, 0 if kind == "warming" else max_tokens)
    )
    return "".join(pieces), finished.usage


def test_caches_change_no_answer_and_survive_a_summary(engine, loaded):
    from robot_controller.models.embedded.plain import PlainEngine

    encodings = []
    hook = loaded[0].model.vision_model.register_forward_hook(lambda *_: encodings.append(1))
    work(engine, question(RED), "warming")
    first, usage = work(engine, opening := question(RED, COLOUR))
    assert "red" in first.lower()
    assert usage.prompt_tokens - usage.cached_tokens < 15

    assert work(engine, Request((Message("user", (RED, "Describe it.")),)), "summary")[0]
    more = (Message("assistant", (first,)), Message("user", (BLUE, "And this <image> one?")))
    second, later = work(engine, both := Request((*opening.messages, *more)))
    assert later.cached_tokens > usage.prompt_tokens
    assert len(encodings) == 2
    hook.remove()

    plain = PlainEngine("plain", *loaded, Alone())
    text, cold = work(plain, both)
    assert (text, cold.prompt_tokens) == (second, later.prompt_tokens)


def test_a_summary_interrupted_inside_the_model_comes_out_the_same(engine, loaded):
    request = question("Name three animals.")
    expected, _ = work(engine, request, "summary")
    engine = engine_with(loaded, Alone(at=(100, 900)))  # while reading, and while writing
    pieces = []
    job = Job("summary", request, pieces.append, 8)
    for _ in range(2):
        with pytest.raises(Interrupted):
            engine.work(job)
    engine.work(job)
    assert pieces == [expected]


@pytest.mark.parametrize("asked", ["What colour is my hoodie?", "What do you see?"])
def test_without_a_picture_it_does_not_pretend_to_see(engine, asked):
    opening = Persona(PersonaSettings(), tiny=True).opening_messages(Briefing(), sighted=False)
    text, _ = work(engine, Request((*opening, Message("user", (asked,)))))
    assert "can't see" in text


def test_an_open_question_is_answered_from_the_present_picture(engine):
    memory = Memory(Settings(), Persona(PersonaSettings(), tiny=True), ScriptedModel())
    for at, (colour, picture) in enumerate((("red", RED), ("blue", BLUE))):
        memory.see(Keyframe(at, picture, picture))
        memory.timeline.add(Heard("What do you see?", at=at))
        text, _ = work(engine, Request(memory.prompts.build(Briefing()).messages), max_tokens=12)
        assert colour in text.lower()
        memory.timeline.add(Said(text, at=at))


def test_too_long_a_prompt_is_an_overflow(engine):
    with pytest.raises(ModelError) as caught:
        work(engine, question("word " * 20_000))
    assert caught.value.fault == "overflow"


async def test_another_architecture_loads_from_a_folder_and_runs(loaded, tmp_path):
    import transformers

    small = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    small["num_attention_heads"] = 2
    _, processor = loaded
    tokenizer = processor.tokenizer
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**small, image_size=28, patch_size=14),
        text_config=transformers.LlamaConfig(**small, vocab_size=len(tokenizer)),
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        vision_feature_layer=-1,
    )
    transformers.set_seed(0)
    transformers.LlavaForConditionalGeneration(config).save_pretrained(tmp_path)
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessorPil(size={"shortest_edge": 28}, crop_size=28),
        tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=processor.chat_template,
    ).save_pretrained(tmp_path)

    model = bare_model(ModelSettings(provider="embedded", name=str(tmp_path), max_tokens=5))
    async with running(model.run()):
        model.warm(question(RED))
        for request in (question(RED, BLUE, COLOUR), question()):
            text, finished = await ask(model, request)
            assert text and finished.truncated and finished.usage.completion_tokens == 5


async def test_a_folder_without_a_model_is_a_plain_error(tmp_path):
    with pytest.raises(ControllerError, match="Cannot load the model"):
        await bare_model(ModelSettings(provider="embedded", name=str(tmp_path))).run()


@pytest.fixture
def outside_server(loaded, tmp_path):
    """`transformers serve`, on the same weights with the tiling of pictures turned off."""
    from huggingface_hub import hf_hub_download

    (folder := tmp_path / "SmolVLM").mkdir()
    for file in Path(hf_hub_download(EMBEDDED_MODEL, "config.json")).parent.iterdir():
        if file.name == "preprocessor_config.json":
            options = json.loads(file.read_bytes()) | {"do_image_splitting": False}
            (folder / file.name).write_text(json.dumps(options))
        else:
            (folder / file.name).symlink_to(file)
    with local_servers.transformers_server(folder) as settings:
        yield settings


async def test_it_sees_through_an_outside_server(outside_server):
    async with supervised(**outside_server, timeout=300) as (model, _, _):
        assert model.capacity().pictures is None
        text, _ = await ask(model, question(BLUE, COLOUR, max_tokens=8))
    assert "blue" in text.lower()


async def test_a_text_only_model_on_a_server_that_drops_pictures_is_noticed():
    weights = local_servers.weights_of(local_servers.TEXT_MODEL)
    with local_servers.transformers_server(weights) as settings:
        async with supervised(**settings, timeout=300) as (model, _, events):
            assert model.capacity().pictures == 0
            assert ["cannot see pictures" in text for text in notices(events)] == [True]
