"""The examples of transfers, each of which checks itself against a plain loop, and what `info` says of tuning."""

import gzip
import random
import subprocess
from pathlib import Path

import pytest
from helpers import built, mpirun

QUERY = "MKWVTFISLLFLFSSAYS"
# The query with one letter changed and two inserted: 17 matches, a mismatch and a gap.
DATABASE = ">decoy GGGG\nGGGGGGGG\n>empty\n>albumin, nearly\nPPMKWVTHISL\nCCLFLFSSAYSPP\n>last\nMKW\n"
FOUND = f"right  4 sequences, best score {17 * 2 - 1 - 4}: albumin, nearly\n"


def search(database, query=QUERY):
    Path("db.fasta").write_bytes(database)
    return subprocess.run(
        [built("examples/smith_waterman"), "db.fasta", query], capture_output=True, text=True, timeout=240
    )


@pytest.mark.parametrize("ranks", [1, 2, 4])
def test_himeno(device, ranks):
    result = mpirun(ranks, built("examples/himeno"), device, 9, 130, 131, 2)
    assert (result.returncode, result.stdout.count(" right ")) == (0, 4), result.stdout + result.stderr


def test_coefficients(headrace):
    result = mpirun(3, built("examples/coefficients"), 3)
    assert result.returncode == 0 and result.stdout.startswith("right"), result.stderr


@pytest.mark.parametrize(
    "database",
    [
        DATABASE,
        DATABASE.replace("\n", "\r\n"),
        DATABASE.replace("\n", "\r"),
        DATABASE.replace("\n", " \n\n").rstrip(),
        "\ufeff" + DATABASE,
        ";a comment\n" + DATABASE.replace("CCLF", ";WWW\n11 cc-lf"),
    ],
)
def test_smith_waterman_reads_fasta_as_it_is_found(headrace, database):
    assert search(database.encode()).stdout == FOUND


@pytest.mark.parametrize("database", [b"", b"MKWV\n", DATABASE.encode("utf-16"), gzip.compress(DATABASE.encode())])
def test_smith_waterman_refuses_what_is_not_fasta(headrace, database):
    result = search(database)
    assert result.returncode == 1 and "db.fasta is" in result.stderr


def test_smith_waterman_scores_a_record_that_straddles_two_batches(headrace):
    generator = random.Random(1)
    noise = "".join(f">{i}\n{''.join(generator.choices('ACDE', k=80))}\n" for i in range(500))
    padding = ";" * ((64 << 20) - len(noise) - DATABASE.index("CCLF") - 1) + "\n"
    assert search((noise + padding + DATABASE + noise).encode()).stdout == FOUND.replace("4 seq", "1004 seq")


def test_info_shows_what_a_program_has_measured(headrace, monkeypatch, tmp_path):
    monkeypatch.delenv("HEADRACE_TUNING")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert headrace.json("info")["tuning"] == []
    # Enough batches for the tuner to settle on any device.
    with open("db.fasta", "wb") as database:
        database.truncate(256 << 20)
    subprocess.run([built("examples/smith_waterman"), "db.fasta", "--input-only"], check=True, timeout=240)
    [choice] = headrace.json("info")["tuning"]
    assert (choice["operation"], choice["size_bytes"]) == ("read", 64 << 20)
    assert choice["piece_bytes"] <= 16 << 20 and choice["bytes_per_second"] > 0
    assert f"up to 64.0 MiB   {choice['route']}" in headrace("info").stdout.decode()
