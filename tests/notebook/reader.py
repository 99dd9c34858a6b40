import json

from kraise_lab.notebook.responder import Responder
from tests.view.pages import panel, parsed, words_of


class Reader:
    """One page, which keeps its choices as the script does."""

    def __init__(self, view):
        self.saves = []
        self.responder = (
            view if isinstance(view, Responder) else Responder(view, lambda: self.saves.append(None))
        )
        self.sheet = json.loads(json.dumps(self.responder.first()))

    def fetch(self, piece, choices=None, **arguments):
        request = {"choices": self.sheet["choices"] | (choices or {}), "piece": piece, "arguments": arguments}
        answer = json.loads(json.dumps(self.responder.answer(request), allow_nan=False))
        self.responder.save_if_changed()
        return answer

    def open(self, name=None, part=None, **choices):
        request = {
            "choices": self.sheet["choices"] | choices,
            "asked": self.sheet["asked"] + [part] * bool(part),
            "panel": name,
            "part": part,
        }
        self.sheet = json.loads(json.dumps(self.responder.answer(request)))
        self.responder.save_if_changed()
        assert "failed here" not in self.sheet["html"]
        self.page = parsed(self.sheet["html"])
        self.verdict = words_of(self.page.select_one(".kl-verdict"))
        return words_of(panel(self.page, name)) if name else self.verdict
