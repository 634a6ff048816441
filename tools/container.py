"""Build the image and run pibench in it, with no network and a read-only root.

The host needs only nox and podman or docker, so this uses the standard library alone.
"""

import argparse
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tools.install import IN_STUDY, ROOT, variant

ENGINES = ("podman", "docker")
MODELS = "/models"
CURRENT_FOLDER = "/here"
HUB_SETTING = re.compile(r"HF_TOKEN|HF_ENDPOINT|HF_HUB_(?!CACHE$).*")
CONFINED = (
    "--read-only",
    "--tmpfs=/tmp:exec,mode=1777",
    "--cap-drop=all",
    "--security-opt=no-new-privileges",
)


class ContainerError(Exception):
    """A message for the user."""


def find_engine() -> str:
    """The first of podman and docker that answers. A docker client may have no daemon behind it."""
    problems = []
    for name in ENGINES:
        if shutil.which(name) is None:
            problems.append(f"{name} is not installed")
        elif (probe := subprocess.run([name, "info"], capture_output=True, text=True)).returncode:
            problems.append(f"`{name} info` failed ({' '.join(probe.stderr.split())})")
        else:
            return name
    raise ContainerError(f"The container needs podman or docker, but {' and '.join(problems)}.")


def base_image() -> str:
    pinned = re.findall(r"^ARG BASE=(.+)", (ROOT / "Containerfile").read_text(), re.MULTILINE)[0]
    return os.getenv("PIBENCH_BASE_IMAGE") or pinned


def build(engine: str) -> str:
    tag = f"localhost/{'pibench-study' if IN_STUDY else 'pibench'}:{variant()}"
    command = [engine, "build", "--file", str(ROOT / "Containerfile"), "--tag", tag]
    command += ["--build-arg", f"BASE={base_image()}", "--build-arg", f"VARIANT={variant()}"]
    command += shlex.split(os.getenv("PIBENCH_BUILD_OPTIONS", ""))
    if subprocess.run([*command, str(ROOT)], stdout=sys.stderr).returncode:
        raise ContainerError(
            f"{engine} could not build the image. pibench's docs/container.md lists the settings."
        )
    return tag


def image_id(engine: str, name: str) -> str:
    found = subprocess.run([engine, "image", "inspect", "--format={{.Id}}", name], capture_output=True)
    if found.returncode:
        raise ContainerError(f"{engine} has no image {name}. Pull or load it first.")
    return "sha256:" + found.stdout.decode().strip().removeprefix("sha256:")


@dataclass(frozen=True)
class Image:
    engine: str
    id: str

    def fetch(self, source: Path, arguments: list[str]) -> None:
        """The one step with a network. It can write to the model cache and nowhere else."""
        cache = model_cache()
        settings = [f"--env={name}" for name in os.environ if HUB_SETTING.fullmatch(name)]
        options = [*self._user(cache), _mount(source, source, "ro"), _mount(cache, MODELS, "rw"), *settings]
        self._run(options, ["pibench", "fetch", *arguments])

    def offline(self, owned: Path, options: list[str], command: list[str]) -> None:
        offline = ["--network=none", "--env=HF_HUB_OFFLINE=1", _mount(model_cache(), MODELS, "ro")]
        gpus = "--device=nvidia.com/gpu=all" if self.engine == "podman" else "--gpus=all"
        self._run([*offline, *self._user(owned), *([gpus] if variant() == "cuda" else []), *options], command)

    def _user(self, owned: Path) -> list[str]:
        """Write as the host's user. Root stands in for the folder's owner, as under sudo."""
        if os.getuid() == 0:
            return [f"--user={owned.stat().st_uid}:{owned.stat().st_gid}"]
        user = f"--user={os.getuid()}:{os.getgid()}"
        if self.engine == "podman":
            return ["--userns=keep-id", user]
        # Rootless docker has no keep-id: there, the container's uid 0 is the host's user.
        security = subprocess.check_output([self.engine, "info", "--format={{.SecurityOptions}}"], text=True)
        return ["--user=0:0" if "rootless" in security else user]

    def _run(self, options: list[str], command: list[str]) -> None:
        # Without label=disable, SELinux hides the mounts unless the user's files are relabelled.
        run = [self.engine, "run", "--rm", *CONFINED, "--security-opt=label=disable", *options]
        run += [f"--env=PIBENCH_IMAGE={self.id}", f"--env=HF_HUB_CACHE={MODELS}"]
        run += ["--tty"] if sys.stdout.isatty() else []
        run += shlex.split(os.getenv("PIBENCH_RUN_OPTIONS", ""))
        if status := subprocess.run([*run, self.id, *command]).returncode:
            raise ContainerError(f"`{shlex.join(command)}` ended with status {status} in the container.")


def model_cache() -> Path:
    """The host's own Hugging Face cache, so that no model is downloaded twice."""
    home = os.getenv("HF_HOME") or Path(os.getenv("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = Path(os.getenv("HF_HUB_CACHE") or Path(home, "hub")).expanduser().resolve()
    cache.mkdir(parents=True, exist_ok=True)
    return cache


def _mount(source: Path, target: Path | str, mode: str) -> str:
    if ":" in str(source):
        raise ContainerError(
            f"{source} cannot be mounted, because its path holds a colon. Move or rename it."
        )
    return f"--volume={source}:{target}:{mode}"


def _existing(text: str) -> Path:
    if not (path := Path(text).resolve()).exists():
        raise argparse.ArgumentTypeError(f"{path} does not exist")
    return path


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nox -s container --", allow_abbrev=False)
    parser.add_argument("--image", help="use this local image instead of building one")
    parser.add_argument("--study", type=_existing, help="run the three steps on this study instead")
    commands = parser.add_subparsers(dest="command")
    commands.add_parser("build", help="only build the image")
    for name in ("check", "replicate"):
        command = commands.add_parser(name, help=f"run `pibench {name}` on a report")
        command.add_argument("report", type=_existing)
        command.add_argument("options", nargs=argparse.REMAINDER)
    parsed = parser.parse_args(arguments)
    if parsed.study and parsed.command:
        parser.error(f"--study does not go with {parsed.command}")
    return parsed


def main(arguments: list[str]) -> None:
    asked = _parse(arguments)
    engine = find_engine()
    image = Image(engine, image_id(engine, asked.image or build(engine)))
    print(f"Image {image.id}", file=sys.stderr)
    # Inputs keep their paths inside, so that every path that pibench prints is right on the host.
    if asked.command is None:
        study = asked.study or ROOT
        image.fetch(study, ["--study", str(study)])
        image.offline(study, [_mount(study, study, "rw")], ["nox", "--", "--study", str(study)])
    elif asked.command != "build":
        report, replicating = asked.report, asked.command == "replicate"
        if replicating:
            image.fetch(report, [str(report)])
        here = _mount(Path.cwd(), CURRENT_FOLDER, "rw" if replicating else "ro")
        options = [_mount(report, report, "ro"), here, f"--workdir={CURRENT_FOLDER}"]
        image.offline(Path.cwd(), options, ["pibench", asked.command, str(report), *asked.options])
