import asyncio
import gc
import weakref
from contextlib import asynccontextmanager

import pytest

from robot_controller import Controller, load_settings
from robot_controller.attachments.base import Document, Page
from robot_controller.attachments.embedders import embedder_for
from robot_controller.attachments.excerpts import excerpt
from robot_controller.attachments.knowledge import Knowledge
from robot_controller.attachments.search import Search
from robot_controller.commands import Hear
from robot_controller.concurrency import in_background
from robot_controller.config.settings import Settings
from robot_controller.errors import UsageError
from robot_controller.models.base import ModelError
from tests.support.model_server import ModelServer
from tests.support.rehearsal import ScriptedModel
from tests.support.running import until

pytestmark = pytest.mark.usefixtures("no_leaked_tasks")

FILLER = "The museum has many rooms and halls to walk through. " * 12
IDEAS = [("restroom", "toilet", "klo"), ("restaurant", "hungry"), ("museum",)]
TOPICS = {17: "The restrooms are behind the stairs.", 23: "The restaurant is named Skarven."}


def guide(topics=TOPICS):
    return Document(
        "guide", "pdf", tuple(Page(n, (FILLER + topics.get(n, ""),)) for n in range(1, 41))
    )


def vector(text):
    return [float(any(word in text.lower() for word in idea)) for idea in IDEAS]


class Thesaurus:
    """An embedding model that knows three ideas."""

    def __init__(self):
        self.asked, self.answering, self.broken = [], asyncio.Event(), False
        self.answering.set()

    async def run(self):
        await asyncio.Event().wait()

    async def embed(self, texts):
        self.asked += texts
        await self.answering.wait()
        if self.broken:
            raise ModelError("unavailable", "It is off.")
        return list(map(vector, texts))


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
    return tmp_path / "cache" / "meanings"


@asynccontextmanager
async def desk(model, *standing, notices=None, **own):
    settings = Settings(attachments={"search": "local", "search_seconds": 10} | own)
    knowledge = Knowledge(settings, model, ([] if notices is None else notices).append)
    search = Search(knowledge)
    async with in_background(knowledge.run()), in_background(search.run()):
        for document in standing:
            knowledge.learn(document)
        if model and standing and notices is None:
            await until(lambda: all(map(knowledge.meanings_of, standing)))
        yield knowledge, search


async def pages(search, document, question, tokens=200):
    found = (await search.find([document], question, tokens)).get(document, ())
    return excerpt(document, question, tokens=tokens, pictures=0, found=found).pages


async def test_meaning_finds_the_page_and_names_and_numbers_still_count():
    async with desk(Thesaurus(), book := guide()) as (_, search):
        assert await pages(search, book, "Wo ist das Klo?") == (17,)
        assert await pages(search, book, "Any toilet near Skarven?", 400) == (17, 23)
        assert await pages(search, book, "The toilet on page 30") == (30,)


async def test_a_question_that_follows_on_keeps_the_page():
    async with desk(Thesaurus(), book := guide()) as (knowledge, search):
        await pages(search, book, "I am hungry")
        search.next_turn()
        assert 23 in await pages(search, book, "Is it open?", 800)
        assert 23 not in await pages(Search(knowledge), book, "Is it open?", 800)


async def test_an_overlong_page_gives_the_closest_passage():
    poster = Document("poster", "pdf", (Page(1, (FILLER * 20 + TOPICS[17] + FILLER * 20,)),))
    async with desk(Thesaurus(), poster) as (_, search):
        found = (await search.find([poster], "toilet", 100))[poster]
    assert TOPICS[17] in excerpt(poster, "toilet", tokens=100, pictures=0, found=found).parts[0]


async def test_the_model_is_asked_only_when_it_can_help():
    model, leaflet = Thesaurus(), Document("leaflet", "text", (Page(1, (FILLER,)),))
    async with desk(model, leaflet, notices=[]) as (_, search):
        assert await search.find([leaflet], "toilet", 4000) == {}
        assert model.asked == []
    async with desk(model, book := guide()) as (_, search):
        model.asked.clear()
        for question in ("", "where is the toilet", "Where is the toilet?"):
            await pages(search, book, question)
        assert model.asked == ["where is the toilet"]


async def test_a_restart_indexes_only_what_has_changed_or_is_damaged(cache):
    async def indexed(book, **own):
        async with desk(model := Thesaurus(), book, **own) as (_, search):
            assert await pages(search, book, "toilet") == (17,)
        return len(model.asked) > 40

    assert await indexed(guide())
    assert not await indexed(guide())
    (file,) = cache.iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert await indexed(guide())
    assert await indexed(guide(TOPICS | {2: "New."}))
    assert await indexed(guide(), embedding_model="another")


async def test_a_visitors_file_is_indexed_for_the_visit_alone(cache):
    async with desk(Thesaurus()) as (knowledge, _):
        search, book = Search(knowledge), guide()
        async with in_background(search.run()), asyncio.timeout(100):
            while await pages(search, book, "toilet") != (17,):
                await asyncio.sleep(0.005)
        remains = weakref.ref(book)
        del search, book
        await until(lambda: gc.collect() >= 0 and remains() is None)
    assert not cache.exists()


async def test_a_pause_stops_the_indexing_of_a_visitors_file():
    model, book = Thesaurus(), guide()
    model.answering.clear()
    async with desk(model) as (_, search):
        await pages(search, book, "toilet")
        await until(lambda: model.asked)
        tasks, sent = len(asyncio.all_tasks()), len(model.asked)
        search.pause()
        await until(lambda: len(asyncio.all_tasks()) < tasks)
        model.answering.set()
        assert (await pages(search, book, "toilet"), len(model.asked)) == ((1,), sent)
        search.resume()
        await until(lambda: any("restrooms" in text for text in model.asked))


async def test_by_default_a_visitors_file_starts_no_model():
    async with desk(Thesaurus(), search="auto") as (knowledge, search):
        assert await pages(search, guide(), "restroom") == (17,)
        assert not knowledge.serves_visitors_files


@pytest.mark.parametrize("fault", ["slow", "broken"])
async def test_words_take_over_from_a_failing_model_which_then_rests(fault):
    model, book, notices = Thesaurus(), guide(), []
    async with desk(model, book, notices=notices, search_seconds=0.01) as (knowledge, search):
        await until(lambda: knowledge.meanings_of(book))
        model.asked.clear()
        model.broken = fault == "broken"
        if fault == "slow":
            model.answering.clear()
        for number in range(6):
            assert await pages(search, book, f"restroom {number}") == (17,)
    assert len(model.asked) == 3
    assert len(notices) == 1


async def test_the_operator_hears_why_meaning_is_missing():
    broken = Thesaurus()
    broken.broken = True
    for model, cause in [(None, "install the extra `local`"), (broken, "It is off.")]:
        async with desk(model, book := guide(), notices=(notices := []), search="auto") as (
            _,
            search,
        ):
            await until(notices.__len__)
            assert cause in notices[0]
            assert await pages(search, book, "restroom") == (17,)


async def test_a_visitor_gets_the_page_that_a_servers_model_finds(tmp_path, cache):
    (tmp_path / "guide.txt").write_text("\f".join(page.text for page in guide().pages))
    async with ModelServer() as server:
        server.embed = vector
        own = {"search": "server", "embedding_url": server.url, "embedding_model": "thesaurus"}
        settings = load_settings(
            robot={"api": "console"},
            camera={"source": "none"},
            web={"enabled": False},
            memory={"document_budget": 500},
            attachments=own | {"files": ["guide.txt"], "search_seconds": 10},
        )
        async with Controller(settings, model=(model := ScriptedModel())) as controller:
            async with asyncio.timeout(30):
                while not model.replies or TOPICS[23] not in model.replies[-1].text:
                    await controller.send(Hear(text="I am hungry"))
                    await controller.settled()
                    await asyncio.sleep(0.01)
    assert TOPICS[17] not in model.replies[-1].text
    assert len(list(cache.iterdir())) == 1


@pytest.mark.parametrize(("provider", "key"), [("ollama", "_model"), ("embedded", "_url")])
def test_a_server_that_cannot_work_is_refused(provider, key):
    settings = Settings(model={"provider": provider, "name": "x"}, attachments={"search": "server"})
    with pytest.raises(UsageError, match=f"embedding{key}"):
        embedder_for(settings)


@pytest.mark.slow
async def test_the_real_model_crosses_languages_and_outlives_its_process():
    import psutil

    from benchmarks.knowledge import PAGES

    book = Document("guide", "text", tuple(Page(n, (text,)) for n, text in enumerate(PAGES, 1)))
    model, others = embedder_for(Settings()), set(psutil.Process().children())
    async with desk(model, book, notices=[]) as (knowledge, search):
        await until(lambda: knowledge.meanings_of(book), timeout=800)
        assert 5 in await pages(search, book, "Wo sind die Toiletten?", 500)
        (process,) = set(psutil.Process().children()) - others
        process.kill()
        assert await pages(search, book, "restrooms") == (5,)
        assert len(await model.embed(["again"])) == 1
    assert set(psutil.Process().children()) <= others


@pytest.mark.slow
async def test_a_folder_without_a_model_is_named(tmp_path):
    model = embedder_for(Settings(attachments={"embedding_model": str(tmp_path)}))
    async with in_background(model.run()):
        with pytest.raises(ModelError, match=f"Cannot use the model .*{tmp_path.name}"):
            await model.embed(["Hello"])
