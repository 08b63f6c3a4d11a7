from tools.reference import render_generated_files


def test_generated_reference_and_defaults_are_current():
    stale = [
        path
        for path, text in render_generated_files().items()
        if not path.exists() or path.read_text() != text
    ]
    assert stale == [], "Run: tools/dev python -m tools.reference"
