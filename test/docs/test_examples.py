"""Every example in the manual works, and one that does not is caught."""

import pytest
from pages import WRITTEN_PAGES, name_of
from reader import Reader


@pytest.mark.parametrize("page", WRITTEN_PAGES, ids=name_of)
def test_page(page, tmp_path):
    Reader(tmp_path).follow(page)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfalse\ntrue\n```", "status 1"),
        ("<!-- test: status 2 -->\n```sh\ntrue\n```", "status 0"),
        ("```yaml\ntrain: {stepz: 1}\n```", "stepz"),
        ("```mlir\ntrain.nothing\n```", "train.nothing"),
        ("```python\nassert 1 > 2, 'untrue'\n```", "untrue"),
        ("```cpp\nint x;\n```", "needs a marker"),
        ("<!-- test: from LICENSE -->\n```cpp\nint x;\n```", "LICENSE lacks"),
        ("```sh\necho a b\n```\n<!-- test: output -->\n```text\nb\n...\na\n```", "lacks"),
        ("<!-- test: file a.yaml -->\n```yaml\n```", "no later example uses"),
        ("<!-- test: in test/none.py -->\n```sh\n```", "no such test"),
        ("<!-- test: skip -->\n```sh\n```", "needs an argument"),
        ("<!-- test: skip slow -->\n\nText", "right above"),
    ],
)
def test_a_wrong_example_fails(text, complaint, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        Reader(tmp_path).follow(tmp_path / "page.md")
