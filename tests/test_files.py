import gzip
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisono import UnisonoError
from unisono.text.claims import refuse_overwriting
from unisono.text.files import read_lines, write_whole
from unisono.text.systems import name_files, read_system

TEXT = "eins\n\nzwei 你好\n"


def test_only_a_line_feed_ends_a_segment(write):
    assert list(read_lines(write("a", ["a\rb", "c\u2028d", "e\x85f"]))) == ["a\rb", "c\u2028d", "e\x85f"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("crlf", TEXT.replace("\n", "\r\n").encode()),
        ("bom", TEXT.encode("utf-8-sig")),
        ("utf16", TEXT.replace("\n", "\r\n").encode("utf-16")),
        ("unended", TEXT[:-1].encode()),
        ("packed.gz", gzip.compress(TEXT.encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_as_people_save_them(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert list(read_lines(tmp_path / name)) == ["eins", "", "zwei 你好"]


@pytest.mark.parametrize("data", [TEXT.encode(), TEXT.encode("utf-16"), gzip.compress(TEXT.encode())], ids=range(3))
def test_a_pipe_reads_like_a_file(data):
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    assert list(read_lines(f"/dev/fd/{reader}")) == ["eins", "", "zwei 你好"]
    os.close(reader)


@pytest.mark.parametrize(("encoding", "line"), [("gbk", "zwei 你好"), ("latin1", "zwölf Äpfel")])
def test_a_wrong_encoding_names_the_line_and_the_option(tmp_path, encoding, line):
    (tmp_path / "old").write_bytes(("filler\n" * 20_000 + f"{line}\n").encode(encoding))
    with pytest.raises(UnisonoError, match=r"old, line 20001.*--encoding"):
        list(read_lines(tmp_path / "old"))
    assert list(read_lines(tmp_path / "old", encoding))[-1] == line


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"a\rb\r", "CR alone"),
        (b"a\0b\0", "UTF-16"),
        (b"x" * 1_100_000, "characters"),
        (gzip.compress(b"ab")[:-6], "read"),
    ],
    ids=range(4),
)
def test_unreadable_files_name_the_cause(tmp_path, data, cause):
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(UnisonoError, match=cause):
        list(read_lines(tmp_path / "a"))


def test_a_failed_write_leaves_the_old_file(write, tmp_path):
    path = write("out", ["old"])
    with pytest.raises(KeyboardInterrupt), write_whole(path) as file:
        file.write("new")
        raise KeyboardInterrupt
    assert path.read_text() == "old\n" and list(tmp_path.iterdir()) == [path]


def test_output_is_compressed_by_its_name(tmp_path):
    with write_whole(tmp_path / "a.gz") as file:
        file.write(TEXT)
    assert gzip.decompress((tmp_path / "a.gz").read_bytes()).decode() == TEXT


def test_an_output_may_not_be_an_input(write, tmp_path):
    (tmp_path / "link").symlink_to(write("in", ["x"]))
    with pytest.raises(UnisonoError, match="already an input"):
        refuse_overwriting([tmp_path / "in"], [tmp_path / "link"])


def test_names_come_from_stems_and_must_differ():
    assert list(name_files(["out/a.txt.gz", "mine=out/a.txt"])) == ["a", "mine"]
    with pytest.raises(UnisonoError, match="NAME=PATH"):
        name_files(["x/a.txt", "y/a.txt"])


@pytest.mark.parametrize(
    "lines",
    [
        ["0 ||| Home ||| About ||| F0= -1 ||| -1", "0 |||  ||| F0= -2 ||| -2", "2 ||| c ||| 0-0 ||| F0= -1 ||| -1"],
        ["S-2\tx", "H-2\t-1\t▁c", "D-2\t-1\tc", "D-0\t-2.5\t", "D-0\t-1e-1\tHome ||| About", "P-0\t-1 -2"],
        ['{"id": 0, "text": "Home ||| About"}', '{"id": 0, "text": ""}', "", '{"id": 2, "text": "c"}'],
    ],
    ids=["moses", "fairseq", "json"],
)
def test_nbest_formats(write, lines):
    assert list(read_system(write("list", lines))) == [["Home ||| About", ""], [""], ["c"]]


@given(
    st.sampled_from(["0 ||| a ||| F ||| -1", "H-0\t-1\ta", '{"id": 0, "text": "a"}']),
    st.lists(st.text(' |-0159HD\t{}":,[idtex', max_size=30), max_size=4),
)
def test_damaged_lists_are_read_or_refused(write, first, rest):
    try:
        segments = list(read_system(write("list", [first, *rest])))
    except UnisonoError as error:
        assert "list" in str(error)
    else:
        assert "a" in segments[0] and all(segments)
