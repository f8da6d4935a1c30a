import subprocess
import sys

import pytest
from click.testing import CliRunner
from snakemake.cli import get_argument_parser
from snakemake_report_plugin_corregen import _free_targets

from corregen.cli import main


def parse(words):
    return get_argument_parser().parse_args(words)


@pytest.mark.parametrize(
    "line",
    [
        "--cores 8 results/a/ --resources gpu=2",
        "--resources gpu=2 mem_mb=10 --cores 8 results/a/",
        "--resources gpu=2 -- results/a/",
        "--resources=gpu=2 results/a/",
        "--config epochs=2 -n results/a/",
        "--configfile config/demo.yaml config/demo.yaml -n results/a/",
        "--resources gpu=2 --forcerun train features",
    ],
)
def test_the_shim_leaves_what_snakemake_accepts(line):
    parse(line.split())
    assert _free_targets(line.split()) == line.split()


@pytest.mark.parametrize(
    ("line", "targets"),
    [
        ("--cores 8 --resources gpu=2 results/a/", ["results/a/"]),
        ("results/a/ --res gpu=2 results/b/ -n", ["results/b/", "results/a/"]),
        ("--config epochs=2 --resources gpu=2 results/a/ -- results/b/", ["results/a/", "results/b/"]),
    ],
)
def test_the_shim_mends_what_snakemake_rejects(line, targets):
    with pytest.raises(ValueError):
        parse(line.split())
    arguments = parse(_free_targets(line.split()))
    assert (list(arguments.targets), arguments.resources["gpu"].value) == (targets, 2)


def test_a_target_may_follow_a_config_file():
    assert _free_targets(["--configfile", "my.yaml", "results/a/"]) == ["results/a/", "--configfile", "my.yaml"]


def test_help_shows_every_summary_whole_and_explains_every_option():
    listing = CliRunner().invoke(main, ["--help"], terminal_width=78).output.partition("Commands:\n")[2]
    assert len(listing.splitlines()) == len(main.commands)
    assert "..." not in listing
    for command in main.commands.values():
        for option in command.params:
            if option.param_type_name == "option":
                explanation = option.help.partition("[default")[0]
                assert len(explanation.split()) >= 3, (command.name, option.name)


def test_init_then_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CORREGEN_DATA", raising=False)
    runner, config = CliRunner(), tmp_path / "config/config.yaml"
    assert runner.invoke(main, ["init"]).exit_code == 0
    config.write_text(config.read_text().replace("# mine:", "mine:"))
    assert runner.invoke(main, ["init"]).exit_code == 1
    lines = {line.split()[0]: line for line in runner.invoke(main, ["list"]).output.splitlines() if line}
    assert "missing: crawl/pairs.csv" in lines["mine"]
    assert "present" in lines["digits"]
    assert {"vgg19", "infonce", "nuswide-paper", "table1"} <= set(lines)


def test_the_command_sets_how_threads_wait_before_numpy_loads(monkeypatch):
    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT", raising=False)
    code = "import os, sys; from corregen.cli import main; main.callback(); "
    code += "print(os.environ['OPENBLAS_THREAD_TIMEOUT'], 'numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "4 False\n"


def test_windows_is_pointed_to_wsl(here, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    assert "WSL" in here("list", status=1)
