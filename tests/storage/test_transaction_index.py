"""Damage to a transaction index while its log is open must not show aborted records."""

from tests.storage.test_damage import filled


def test_a_bit_that_flips_while_the_log_is_open_changes_no_abort():
    rig, _ = filled(compact=False, killed=False)
    rig.open()
    aborted = rig.log.aborted_between(0, rig.log.end_offset)
    for name in rig.files(".txnindex"):
        rig.disk.flip_bit(f"/data/t-0/{name}", 8 * 9)  # in the first producer id
    assert rig.log.aborted_between(0, rig.log.end_offset) == aborted != []
    rig.folder.close(broker_epoch=7)
    rig.open()
    assert rig.log.aborted_between(0, rig.log.end_offset) == aborted
