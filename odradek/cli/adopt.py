"""`odradek adopt`."""

from pathlib import Path

import click

from odradek.cli.logs import Fatal, announce

_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True)


@click.command()
@click.argument("folders", metavar="FOLDER...", nargs=-1, required=True, type=_FOLDER)
@click.option("--as", "topic", metavar="TOPIC", help="The topic that they become. Default: the one in their names.")
@click.option(
    "--data-dir", type=_FOLDER, metavar="DIR", help="Default: the one that the strays lie in, or ./odradek-data."
)
def adopt(folders: tuple[str, ...], topic: str | None, data_dir: str | None) -> None:
    """Bring partition folders into a stopped broker: its own strays, or folders of Apache Kafka.

    The next `odradek serve` creates their topics if need be, and serves the records at their offsets.
    """
    from odradek.broker.hosting.adopting import carry_out, choose_adoptions, data_folder_of
    from odradek.broker.hosting.data_folder import FolderRefused, open_data_folder
    from odradek.storage.local_disk import LocalDisk

    disk, sources = LocalDisk(), [Path(name) for name in folders]
    path = Path(data_dir or data_folder_of(sources[0]) or "odradek-data").resolve()
    if not path.is_dir():
        raise Fatal(f"there is no data folder {path}: name one with --data-dir")
    try:
        with open_data_folder(disk, path) as folder:
            for done in carry_out(disk, choose_adoptions(disk, folder, sources, topic)):
                verb = "Moved" if done.is_a_move else "Copied"
                announce([f"{verb} {done.source} to {done.broker_path.name}, as {done.topic}-{done.partition}"])
    except FolderRefused as refusal:
        raise Fatal(str(refusal)) from None
    except OSError as error:
        raise Fatal(f"cannot adopt into {path}: {error}") from None
    announce(["The next start serves them."])
