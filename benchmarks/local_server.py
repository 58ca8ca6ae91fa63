"""How long a reply takes on a real llama-server, alone and after each kind of other request.

Times are the CPU seconds of the server's one thread, so that other programs do not disturb them.

.ci/servers && python -m benchmarks.local_server
"""

import asyncio
import tempfile
from pathlib import Path

from tests.support.asking import ask, circle, question, supervised
from tests.support.local_servers import llama_server, server_seconds, worked_for
from tests.support.running import running

HEAD_START = 3.0


async def main(base_url, name):
    async with supervised(base_url, name=name, warm=True, max_tokens=4) as (model, _, _):

        async def timed(title, colour):
            started = server_seconds()
            await ask(model, question(circle(colour), "What colour is the circle?"))
            print(f"{title}: {server_seconds() - started:.1f} s", flush=True)

        await ask(model)
        await timed("Alone", "red")

        model.warm(question(circle("blue")))
        await worked_for(HEAD_START)
        await timed("During warming with its picture", "blue")

        async with running(ask(model, question(circle("green"), "What", draft=True))):
            await worked_for(HEAD_START)
        await timed("After a cancelled draft", "green")

        pictures = map(circle, ("pink", "tan", "grey"))
        async with running(ask(model, question(*pictures, "Describe them.", purpose="summary"))):
            await worked_for(HEAD_START)
            await timed("During a summary of three pictures", "black")

        await asyncio.sleep(5)  # too long after a reply for a slow server to be given a summary
        async with running(ask(model, question(circle("navy"), "Describe it.", purpose="summary"))):
            await asyncio.sleep(HEAD_START)
            await timed("While a later summary waits for a quiet moment", "orange")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, llama_server(Path(folder)) as settings:
        asyncio.run(main(**settings))
