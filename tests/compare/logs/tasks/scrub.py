"""Takes the machine's details out of what make.py wrote. Run it in the same folder, with pibench."""

import json
import zipfile
from pathlib import Path

from pibench.stages.compare.archive import opened

for path in Path("lm_eval").glob("*/results_*.json"):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"pretty_env_info": ""}, indent=2))


def without_tracebacks(fields):
    return {name: "" if name.startswith("traceback") else value for name, value in fields.items()}


# Packed again by deflating, as older versions of Inspect did.
path = Path("inspect/flaky.eval")
with opened(path) as archive:
    members = {
        name: json.loads(archive.read(name), object_hook=without_tracebacks) for name in archive.members
    }
with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
    for name, member in members.items():
        packed.writestr(name, json.dumps(member))
