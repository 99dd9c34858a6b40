import hashlib
import json
from pathlib import Path

EXTENSION = Path(__file__).parents[2] / "extension"


def test_the_committed_bundles_were_built_from_the_current_sources():
    sources = [EXTENSION / "package.json", EXTENSION / "tsconfig.json", *EXTENSION.glob("src/**/*.*")]
    current = {
        path.relative_to(EXTENSION).as_posix(): hashlib.sha256(path.read_text("utf-8").encode()).hexdigest()
        for path in sources
    }
    stamp = json.loads((EXTENSION / "bundle" / "sources.json").read_text("utf-8"))
    assert stamp["sha256"] == current, "run `npm run build` in extension/"
