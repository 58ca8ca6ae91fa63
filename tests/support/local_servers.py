"""Real Ollama and llama-server on loopback, with small models. `.ci/servers` installs them."""

import contextlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import psutil

from robot_controller.config.model import EMBEDDED_MODEL
from tests.support.running import free_port, until

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TEXT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# One thread, since several spin while they wait for each other, which is ruinous under load.
_MODELFILE = '''FROM {folder}
PARAMETER num_thread 1
PARAMETER stop <|im_end|>
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
'''


def server_seconds():
    """The CPU time that the servers have used."""
    servers = [child for child in psutil.Process().children() if "llama" in child.name()]
    return sum(sum(server.cpu_times()[:2]) for server in servers)


async def worked_for(seconds):
    started = server_seconds()
    await until(lambda: server_seconds() > started + seconds, timeout=300)


def _program(name):
    installed = _CACHE / "robot-controller-servers" / name / "bin"
    found = shutil.which(name, path=installed) or shutil.which(name)
    assert found, f"{name} is missing. Run .ci/servers"
    return found


def weights_of(name):
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"]))


@contextlib.contextmanager
def _serving(command, health_url, environment=None):
    with subprocess.Popen(command, env=environment) as process:
        try:
            while not _answers(health_url):
                assert process.poll() is None, f"{command[0]} has exited"
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


def _answers(url):
    with contextlib.suppress(httpx2.HTTPError):
        return httpx2.get(url, trust_env=False).is_success
    return False


@contextlib.contextmanager
def llama_server(folder):
    """Gives the model's settings. It really sees."""
    from tests.support.smolvlm_gguf import convert

    convert(
        weights_of(EMBEDDED_MODEL), model := folder / "model.gguf", eyes := folder / "eyes.gguf"
    )
    root = f"http://127.0.0.1:{(port := free_port())}"
    files = ["--model", model, "--mmproj", eyes, "--host", "127.0.0.1", "--port", str(port)]
    options = ["--ctx-size", "4096", "--threads", "1", "--flash-attn", "off", "--no-warmup"]
    try:
        with _serving([_program("llama-server"), *files, *options], f"{root}/health"):
            yield {"base_url": f"{root}/v1", "name": "SmolVLM"}
    finally:
        model.unlink()
        eyes.unlink()


@contextlib.contextmanager
def transformers_server(model):
    """Gives the settings for the model in this folder."""
    root = f"http://127.0.0.1:{(port := free_port())}"
    command = [Path(sys.executable).with_name("transformers"), "serve", model]
    options = ["--host", "127.0.0.1", "--port", str(port), "--dtype", "float32"]
    with _serving([*command, *options], f"{root}/health"):
        yield {"base_url": f"{root}/v1", "name": str(model)}


@contextlib.contextmanager
def ollama(folder):
    """Gives the model's settings. It takes text only."""
    # Ollama refuses links that lead out of the model's folder.
    weights = shutil.copytree(weights_of(TEXT_MODEL), folder / "weights")
    (folder / "Modelfile").write_text(_MODELFILE.format(folder=weights))
    program, address = _program("ollama"), f"127.0.0.1:{free_port()}"
    own = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_NO_CLOUD": "1"}
    environment = os.environ | own | {"OLLAMA_HOST": address, "OLLAMA_CONTEXT_LENGTH": "3072"}
    try:
        with _serving([program, "serve"], f"http://{address}/api/version", environment):
            create = [program, "create", "smollm2", "--file", folder / "Modelfile"]
            subprocess.run(create, env=environment, check=True)
            yield {"base_url": f"http://{address}/v1", "name": "smollm2"}
    finally:
        shutil.rmtree(weights)
        shutil.rmtree(folder / "models", ignore_errors=True)
