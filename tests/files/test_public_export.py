import shutil

import pandas as pd
import pytest

from harness.store.folder import RunFolder


@pytest.fixture
def public(cli, study, tmp_path):
    cli("export", study, "--format", "public", "--out", tmp_path / "public")
    return tmp_path / "public"


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode()


def test_no_text_and_nothing_that_confirms_a_guess_is_published(study, public):
    private, published = RunFolder(study), everything_in(public)
    hashes = {value for t in private.transcripts for value in (t.id, t.key, *t.versions.values())}
    hashes |= {verdict.version for verdict in private.verdicts}
    salt = (study / "public_salt.txt").read_text().strip()
    assert [secret for secret in ["SECRET", salt, *hashes] if secret in published] == []
    assert len(RunFolder(public).manifest.conditions["warm"].definition["salted_hash"]) == 64


def test_analyze_reproduces_the_estimates(cli, study, public):
    for folder in (study, public):
        cli("analyze", folder)
    ours, theirs = (pd.read_csv(folder / "deltas.csv") for folder in (study, public))
    assert ours["length_adjusted"].notna().any()
    pd.testing.assert_frame_equal(ours, theirs)


def test_ids_are_stable_for_one_run_and_depend_on_its_salt(cli, study, public, tmp_path):
    def items_after_export(name):
        cli("export", study, "--format", "public", "--out", tmp_path / name)
        return {transcript.item for transcript in RunFolder(tmp_path / name).transcripts}

    items = {transcript.item for transcript in RunFolder(public).transcripts}
    assert len(items) == 3
    assert items_after_export("again") == items
    (study / "public_salt.txt").unlink()
    assert not items_after_export("salted anew") & items


def test_a_folder_with_other_files_is_refused(cli, study, tmp_path):
    shutil.copytree(study, tmp_path / "used")
    assert "not empty" in cli("export", study, "--format", "public", "--out", tmp_path / "used", status=2).stderr
