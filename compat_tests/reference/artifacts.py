"""Fetch a Kafka release with Maven, and build the commands that run Java on it."""

import functools
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from compat_tests.cache import build, cached, executable

NEWEST = "4.4.0"
OLDEST = "3.9.1"  # the last release that serves every old API version, and that ships ZooKeeper

_MODULES = ("kafka_2.13", "kafka-tools", "kafka-streams", "connect-runtime")
# Log4j takes longer to configure itself than most tool calls take to run, so slf4j-simple stands in for it.
_LOGGER = ("org.slf4j", "slf4j-simple", "1.7.36")
_OTHER_LOGGERS = "slf4j-reload4j,log4j-slf4j-impl"
# A short run never repays the optimising compiler or a parallel collector.
_QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
# Any tool or client spends its start on these, so their classes are parsed once and then mapped from an archive.
_SHARED_JARS = ("kafka-clients-", "kafka-tools-", "jopt-simple-", "argparse4j-", "slf4j-")


@functools.cache
def jars(release: str = NEWEST) -> tuple[Path, ...]:
    """The broker, tools, Streams, Connect and all that they need: about 130 MB, fetched on first use."""
    coordinates = [*(("org.apache.kafka", module, release) for module in _MODULES), _LOGGER]
    dependencies = "".join(
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version></dependency>"
        for group, name, version in coordinates
    )
    project = (
        "<project><modelVersion>4.0.0</modelVersion>"
        f"<groupId>odradek</groupId><artifactId>reference</artifactId><version>{release}</version>"
        f"<dependencies>{dependencies}</dependencies></project>"
    )

    def fetch(folder: Path) -> None:
        (folder / "pom.xml").write_text(project)
        options = ["-DoutputDirectory=libs", f"-DexcludeArtifactIds={_OTHER_LOGGERS}"]
        build(["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies", *options], folder)

    return tuple(sorted(cached(f"kafka-{release}", [project], fetch).glob("libs/*.jar")))


def classpath(release: str = NEWEST) -> str:
    return os.pathsep.join(map(str, jars(release)))


def java_command(
    main_class: str,
    *arguments: object,
    release: str = NEWEST,
    options: Sequence[str] = (),
    extra_classpath: Sequence[Path] = (),
    quick_start: bool = True,
) -> list[str]:
    """The command that runs a class. Turn `quick_start` off for anything that is measured."""
    tuning = list(_QUICK_START) if quick_start else []
    if quick_start and release == NEWEST:  # the older release starts too seldom to repay an archive
        tuning.append(f"-XX:SharedArchiveFile={_class_archive(release)}")
    return [
        executable("java"),
        *tuning,
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *options,
        "-cp",
        os.pathsep.join([classpath(release), *map(str, extra_classpath)]),
        main_class,
        *map(str, arguments),
    ]


@functools.cache
def _class_archive(release: str) -> Path:
    """A class-data sharing archive. The JVM ignores one that does not fit it, so a stale one only costs time."""
    java = Path(executable("java")).resolve()

    def dump(folder: Path) -> None:
        jdk_list = java.parent.parent / "lib" / "classlist"
        names = jdk_list.read_text().splitlines() if jdk_list.exists() else []
        for jar in jars(release):
            if jar.name.startswith(_SHARED_JARS):
                with zipfile.ZipFile(jar) as archive:
                    names += [name.removesuffix(".class") for name in archive.namelist() if name.endswith(".class")]
        (folder / "classes.txt").write_text("\n".join(names) + "\n")
        options = ["-Xshare:dump", "-XX:SharedClassListFile=classes.txt", "-XX:SharedArchiveFile=classes.jsa"]
        build([java, *options, "-XX:+UseSerialGC", "-cp", classpath(release)], folder)

    inputs = [classpath(release), str(java), str(java.stat().st_mtime), *_SHARED_JARS]
    return cached(f"classes-{release}", inputs, dump) / "classes.jsa"
