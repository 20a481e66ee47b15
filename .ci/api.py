"""Prints the public API of the workspace, one declaration on each line, from rustdoc's pages."""

import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

CRATES = ["", "_ahe", "_ahe_matmul", "_cussen", "_rlwe", "_rlwe_matmul"]
DECLARATION = re.compile(r'<pre class="rust item-decl">(.*?)</pre>', re.DOTALL)
HEADER = re.compile(r'<h([34]) class="code-header">(.*?)</h\1>', re.DOTALL)


def text(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>|<a [^>]*tooltip.*?</a>", "", markup, flags=re.DOTALL)
    words = html.unescape(re.sub(r"<[^>]*>", "", markup.replace("<div", " <div"))).split()
    return " ".join(words).replace("( ", "(").replace(", )", ")")


def declarations(page: str) -> Iterator[str]:
    # What follows comes from other crates, and not from ours.
    page = page.split('id="blanket-implementations"')[0]
    yield from map(text, DECLARATION.findall(page))
    own = page.split('id="deref-methods')[0].split('id="trait-implementations"')[0]
    methods = (text(header) for level, header in HEADER.findall(own) if level == "4")
    yield from (method for method in methods if method.startswith(("pub ", "type ", "const ")))
    impls = (text(header) for level, header in HEADER.findall(page) if level == "3")
    yield from (of for of in impls if " for " in of and not re.search("Freeze|Unpin|Unwind", of))


def main(docs: Path) -> None:
    for crate in CRATES:
        for page in sorted((docs / f"cipherblas{crate}").rglob("*.*.html")):
            name = "::".join([*page.parent.relative_to(docs).parts, page.name.split(".")[1]])
            for line in sorted(set(declarations(page.read_text(encoding="utf-8")))):
                print(f"{name}: {line}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
