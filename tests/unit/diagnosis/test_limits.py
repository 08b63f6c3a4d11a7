from ansible_collections.edgelab.boards.plugins.module_utils.system.diagnosis import diagnose, scan

RETRY = "fatal: unable to access 'https://git.lab/a': Could not resolve host: git.lab\n[  1%] Building a.o\n"


def test_only_tail_is_searched_after_max_evaluations(monkeypatch):
    evaluated, evaluate_excerpt = [], diagnose.evaluate_excerpt
    monkeypatch.setattr(
        diagnose, "evaluate_excerpt", lambda *excerpt: evaluated.append(excerpt) or evaluate_excerpt(*excerpt)
    )
    monkeypatch.setattr(diagnose, "MAX_EVALUATIONS", 10)
    monkeypatch.setattr(scan, "CHUNK_BYTES", 2000)
    diagnosis = diagnose.diagnose_text(
        RETRY * 5000 + "sh: 1: patchelf: not found\nmake: *** [all] Error 127\n"
    )
    assert (diagnosis.cause, diagnosis.line_number) == ("tool_missing", 10001) and len(evaluated) < 100
