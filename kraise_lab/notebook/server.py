"""The Jupyter server's half of the launcher card."""

from __future__ import annotations

from pathlib import Path

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join
from tornado import web

from kraise_lab.errors import KraiseError
from kraise_lab.notebook.lessons import FIRST_LESSON, LESSONS_FOLDER, copy_lessons


class LessonsHandler(APIHandler):
    auth_resource = "contents"

    @web.authenticated
    @authorized
    def post(self) -> None:
        asked = (self.get_json_body() or {}).get("folder", "")
        root = Path(self.contents_manager.root_dir).resolve()
        folder = (root / str(asked)).resolve()
        if not folder.is_relative_to(root) or not folder.is_dir():
            raise web.HTTPError(404, "that is not a folder of this server")
        try:
            first = copy_lessons(folder if (folder / FIRST_LESSON).exists() else folder / LESSONS_FOLDER)
        except KraiseError as error:
            raise web.HTTPError(500, "%s", error) from None
        self.finish({"path": first.relative_to(root).as_posix()})


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: ServerApp) -> None:
    route = url_path_join(server.base_url, "kraise-lab", "lessons")
    server.web_app.add_handlers(".*$", [(route, LessonsHandler)])
