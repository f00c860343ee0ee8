"""Properties files, JAAS files and key stores read here as they do in Java."""

import random
import subprocess
from pathlib import Path

import pytest

from odradek.broker.security.jaas import read_sections
from odradek.broker.security.key_stores import read_authorities, read_identity
from odradek.broker.settings.properties import read_properties, read_text
from odradek.broker.settings.setting import BadSetting
from odradek.broker.settings.values import Settings

pytestmark = pytest.mark.toolchain

PIECES = [
    *["a", "b", "key", "t", "n", "u", "0041", "é", "日", "😀", '"', "=", "=", ":", "#", "!", "\\", "\\", "\\\\"],
    *[" ", " ", "\t", "\f", "\v", "\u00a0", "\u200b", "\u2028", "\x85", "\x1a", "\\ ", "\\u0020", "\\ud83d", "\\ude00"],
    *["\n", "\n", "\n", "\r\n", "\r", "\\\n", "\\\r\n"],
]


def read_by_java(kind, folder, texts):
    for number, text in enumerate(texts):
        (folder / str(number)).write_bytes(text.encode())
    command = ["java", "-XX:TieredStopAtLevel=1", Path(__file__).with_name("LoadFiles.java"), kind, folder, len(texts)]
    lines = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == len(texts)
    return [None if line == "refused" else dict(pair.split("=") for pair in line.split()) for line in lines]


def in_hex(pairs):
    return dict([text.encode("utf-16-be", "surrogatepass").hex() for text in pair[:2]] for pair in pairs)


def test_generated_properties_files_give_the_keys_and_values_that_java_gives(tmp_path):
    chance = random.Random(1)
    texts = ["".join(chance.choices(PIECES, k=chance.randint(0, 25))) for _ in range(5000)]
    differences = []
    for number, expected in enumerate(read_by_java("properties", tmp_path, texts)):
        try:
            found = in_hex(read_properties(tmp_path / str(number)))
        except BadSetting:
            found = None
        for pairs in filter(None, (found, expected)):
            pairs.pop("", None)  # Java makes an empty key of a backslash at the end of the file
        if found != expected:
            differences.append((texts[number], found, expected))
    assert not differences, str(sorted(differences, key=lambda each: len(each[0]))[:10])


def test_generated_jaas_files_give_the_options_that_java_gives(tmp_path):
    chance = random.Random(1)
    gaps = [" ", "\n", "\r\n", "\t", ' // a "remark";\n', " /* a=b; */ ", " /*\n}; */"]
    letters = ["a", "Z", " ", ";", "=", "}", "//", "/*", "é", "\\\\", '\\"', "\\n", "\\a", "\\101", "\\7", "\\q", "$"]

    def option():
        value = chance.choice(['"' + "".join(chance.choices(letters, k=6)) + '"', "true", "a-b.c_1"])
        return [chance.choice(["username", "user_a-b.c", '"user_a@b"']), "=", value]

    def file():
        options = [word for _ in range(chance.randint(0, 4)) for word in option()]
        words = ["Client", "{", "a.B", "optional", ";", "}", ";", "KafkaServer", "{", "a.C", "REQUIRED", *options]
        return "".join(word + chance.choice(gaps) for word in [*words, ";", "}", ";"])

    texts = [file() for _ in range(500)]
    for number, expected in enumerate(read_by_java("jaas", tmp_path, texts)):
        (module,) = read_sections(read_text(tmp_path / str(number), "a JAAS file"))["KafkaServer"]
        assert in_hex(module.options.items()) == expected, texts[number]


@pytest.mark.parametrize(("kind", "algorithm"), [("JKS", "RSA"), ("JCEKS", "EC")])
def test_a_store_that_keytool_made_is_read(tmp_path, kind, algorithm):
    store = str(tmp_path / "store")
    making = f"-genkeypair -storetype {kind} -keyalg {algorithm} -dname CN=broker -storepass outer1 -keypass inner1"
    subprocess.run(["keytool", *making.split(), "-keystore", store], check=True, capture_output=True)
    config = {"ssl.keystore.location": store, "ssl.keystore.password": "outer1", "ssl.key.password": "inner1"}
    (certificate,) = read_identity(Settings(config)).chain
    assert certificate.subject.rfc4514_string() == "CN=broker"
    assert read_authorities(Settings({"ssl.truststore.location": store})) == [certificate]
    for name in ("ssl.keystore.password", "ssl.key.password"):
        with pytest.raises(BadSetting, match=f"{name} is wrong"):
            read_identity(Settings(config | {name: "other"}))
