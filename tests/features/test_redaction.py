import pytest

from features.redaction import redact


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:p@ss word@host/v1?key=a 'b'", "https://host/v1"),
        ("'/vsicurl/https://host/a.tif?sig=abc' is not a raster", "'/vsicurl/https://host/a.tif' is not a raster"),
        ("Retrying /v1?key=abc after a timeout", "Retrying /v1 after a timeout"),
        ("The key MYKEYID is unknown", "The key … is unknown"),
    ],
)
def test_secrets_are_hidden_and_the_rest_is_kept(monkeypatch, text, shown):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "MYKEYID")
    assert redact(text) == shown
