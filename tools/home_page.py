"""MkDocs hooks that make the README the home page, and keep links out of `docs/` working."""

import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
DOCS, README = ROOT / "docs", ROOT / "README.md"
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def on_files(files, config):
    """Links are written for the repository, so point each at its target's place on the site."""

    def place(target):
        if target == README:
            return "index.md"
        if target.is_relative_to(DOCS):
            return target.relative_to(DOCS).as_posix()
        # As plain text, so that a browser shows the file and does not download it.
        uri = f"repository/{target.relative_to(ROOT).as_posix().removesuffix('.txt')}.txt"
        if uri not in files.src_uris:
            files.append(File.generated(config, uri, abs_src_path=str(target)))
        return uri

    def relinked(source, depth):
        def moved(link):
            target = (source.parent / link[0]).resolve()
            known = target.is_relative_to(DOCS) or target.is_file()
            return "../" * depth + place(target) if known else link[0]  # which MkDocs reports

        return RELATIVE_LINK.sub(moved, source.read_text("utf-8"))

    for page in files.documentation_pages():
        if page.generated_by is None:
            page.content_string = relinked(DOCS / page.src_uri, page.src_uri.count("/"))
    files.append(File.generated(config, "index.md", content=relinked(README, 0)))
    return files
