"""Helpers shared by the importer tests."""

from pgbench import compare, import_runs, load_episodes


def write_files(directory, contents):
    """Write `contents`, a mapping from relative path to text, and return `directory`."""
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text.encode())
    return directory


def format_table(header, rows, delimiter=","):
    return "".join(f"{line}\n" for line in [header, *(delimiter.join(map(str, r)) for r in rows)])


def import_episodes(tmp_path, source, task="CartPole-v1", **options):
    """Import `source`, a path or the text of a CSV file, and return the stored episodes."""
    if isinstance(source, str):
        source = write_files(tmp_path, {"table.csv": source}) / "table.csv"
    return load_episodes(import_runs(source, "baseline", task, tmp_path / "out", **options))


def import_rows(tmp_path, source, **options):
    """Import `source` and return a (seed, step, return) tuple per stored row."""
    episodes = import_episodes(tmp_path, source, **options)
    return list(episodes[["seed", "step", "episode_return"]].itertuples(index=False, name=None))


def import_score(tmp_path, source, **options):
    """Import `source` and return its final score in a report."""
    import_episodes(tmp_path, source, **options)
    return compare(tmp_path / "out", "final_returns")["mean"].item()
