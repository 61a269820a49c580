"""An HTML parser for assertions on a page's text and tags."""

from html.parser import HTMLParser


class ParsedHtml(HTMLParser):
    """A page's visible `text`, its `first_screen`, and its `tags` with their attributes."""

    def __init__(self, html):
        super().__init__()
        self.tags, self._text_nodes, self._is_in_style = [], [], False
        self.feed(html)
        self.text = " ".join(" ".join(self._text_nodes).split())
        self.first_screen = self.text.split(" Criteria ")[0]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._is_in_style = tag == "style"

    def handle_data(self, data):
        if not self._is_in_style:
            self._text_nodes.append(data)


def read_page(path):
    return ParsedHtml(path.read_text(encoding="utf-8"))
