import pytest

from odradek.broker.security.client_side import ClientSecurity
from odradek.broker.settings.properties import read_properties, read_settings
from odradek.broker.settings.review import review
from odradek.broker.settings.setting import BadSetting

FILE = "# Zürich\n\nbroker.rack=Zürich\nlisteners=A://:1,\\\n    B://:2\nnum.partitions=3\n"
EXPECTED = [("broker.rack", "Zürich", "3"), ("listeners", "A://:1,B://:2", "4"), ("num.partitions", "3", "6")]


@pytest.fixture
def read(tmp_path):
    def read(data):
        path = tmp_path / "server.properties"
        path.write_bytes(data)
        return [(name, text, place.removeprefix(f"{path} line ")) for name, text, place in read_settings(path)]

    return read


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, newline):
    assert read(FILE.replace("\n", newline).encode(encoding)) == EXPECTED


def test_spaces_at_the_ends_of_lines_matter_only_after_a_backslash(read):
    assert read(FILE.replace(",\\\n    ", ",").replace("\n", " \t\n").encode())[1][1] == "A://:1,B://:2"
    assert read(b"a=b\\ \nc=d") == [("a", "b", "1"), ("c", "d", "2")]
    with pytest.raises(BadSetting, match=r"line 4: a space after the \\ ends the value of listeners"):
        read(FILE.replace("\n", " \t\n").encode())


def test_a_comment_after_a_lone_backslash_stays_a_comment(read):
    assert read(b"\\\n#a=b\nc=d") == [("c", "d", "3")]


def test_bytes_that_are_not_utf8_matter_only_in_a_value_that_is_used(tmp_path):
    path = tmp_path / "server.properties"
    path.write_bytes("# Zürich\r\nowner=Zoë\r\nbroker.rack=Zürich\r\nbroker.rack=Bern".encode("latin-1"))
    assert review(read_properties(path)).config["broker.rack"] == "Bern"
    assert ClientSecurity.from_file(path).protocol == "PLAINTEXT"
    path.write_bytes(f"{FILE}client.id=Zoë".encode("latin-1"))
    with pytest.raises(BadSetting, match=r"line 3: the value of broker\.rack is not UTF-8"):
        review(read_properties(path))
    with pytest.raises(BadSetting, match=r"line 7: the value of client\.id is not UTF-8"):
        ClientSecurity.from_file(path)


@pytest.mark.parametrize(
    "line", ["a.b=c", "  a.b = c  ", "a.b:c", "a.b c", "a.b\u00a0=\u00a0c", "\u00a0a.b=c\x1a", "a.b=\\u0063"]
)
def test_every_way_to_write_a_line_gives_the_same_setting(read, line):
    assert read(f"! a comment\n{line}".encode()) == [("a.b", "c", "2")]


def test_an_empty_file_holds_no_settings(read):
    assert read(b"") == read(b"\xef\xbb\xbf\r\n") == []


@pytest.mark.parametrize("path", [r"C:\kafka\data", r"C:\temp", r"C:\users\me"])
def test_a_windows_path_is_not_silently_stripped_of_its_backslashes(read, path):
    with pytest.raises(BadSetting, match=r"line 2: .*\\\\"):
        read(f"\nlog.dirs={path}".encode())
    assert read(f"log.dirs={path}".replace("\\", "\\\\").encode()) == [("log.dirs", path, "1")]


@pytest.mark.parametrize(
    "data",
    [b"PK\x03\x04\x14\x00\x00\x00\x08", b"#" * (2**20 + 1), FILE.encode("utf-16-le")],
    ids=["zip", "huge", "UTF-16 with no mark"],
)
def test_another_kind_of_file_is_refused(read, data):
    with pytest.raises(BadSetting, match="is not a properties file"):
        read(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadSetting, match=r"cannot read .*absent"):
        read_properties(tmp_path / "absent")
