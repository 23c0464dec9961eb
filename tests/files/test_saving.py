import gzip
import io
import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import textnb
from textnb.io.modelfile import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_file_of_every_released_format_predicts_as_it_did(kind, version):
    name, _, inputs, labels = kind
    expected = json.loads((RELEASED / f"format{version}" / "expected.json").read_text())[name]
    model = textnb.load(RELEASED / f"format{version}" / f"{name}.nb")
    if version < FORMAT_VERSION and name in ("text", "tags", "table", "mail"):
        # Their blends are fitted again.
        likeliest = model.classes_[model.predict_proba(inputs).argmax(axis=1)]
        assert all(best in given for best, given in zip(likeliest, labels, strict=True) if given)
    else:
        assert_allclose(model.predict_proba(inputs), expected, atol=1e-9)
    # Forgetting is refused unless these inputs still yield the very terms that were counted.
    model.forget(inputs[:2], labels[:2]).partial_fit(inputs[:2], labels[:2])


@pytest.fixture
def model():
    return textnb.TextClassifier("multinomial").fit(["c b a", "e d"], [1, 2])


def test_a_new_file_is_private_and_an_old_one_keeps_its_permissions(model, tmp_path):
    model.save(path := tmp_path / "m.nb")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o644)
    (tmp_path / "link").symlink_to(path)
    model.save(tmp_path / "link")
    assert stat.S_IMODE(path.stat().st_mode) == 0o644
    assert (tmp_path / "link").is_symlink()


def test_a_failed_save_leaves_the_old_file_and_no_draft(model, tmp_path, monkeypatch):
    model.save(path := tmp_path / "m.nb")
    before = path.read_bytes()

    def full(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space"):
        model.partial_fit(["f"], [3]).save(path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_the_file_does_not_tell_the_order_of_the_texts(model, tmp_path):
    model.save(tmp_path / "one")
    model.fit(["e d", "c b a"], [2, 1]).save(tmp_path / "other")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "other").read_bytes()


def test_numpy_alone_can_read_the_file(model, tmp_path):
    model.save(tmp_path / "m.nb")
    with np.load(tmp_path / "m.nb", allow_pickle=False) as archive:
        tokens = archive["learned/statistic/text/vocabulary/tokens"].tobytes()
    assert tokens.split(b"\xff")[1:-1] == [b"a", b"b", b"c", b"d", b"e"]


def test_a_model_replaces_only_a_model_or_an_empty_file(model, tmp_path):
    (path := tmp_path / "thesis.docx").write_bytes(b"PK\3\4 years of work")
    with pytest.raises(FileExistsError, match="not a textnb model"):
        model.save(path)
    assert path.read_bytes() == b"PK\3\4 years of work"
    path.write_bytes(b"")
    model.save(path)
    path.write_bytes(path.read_bytes()[:100])
    model.save(path)
    assert textnb.load(path).documents_ == 2


def test_a_read_only_model_is_kept(model, tmp_path):
    model.save(path := tmp_path / "m.nb")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        model.partial_fit(["f"], [3]).save(path)
    assert textnb.load(path).documents_ == 2


@pytest.mark.skipif(os.name == "nt", reason="a folder cannot be synced")
def test_the_folder_is_synced_after_the_rename_and_cannot_fail_it(model, tmp_path, monkeypatch):
    path, synced = tmp_path / "m.nb", []

    def fsync(descriptor):
        is_folder = stat.S_ISDIR(os.fstat(descriptor).st_mode)
        synced.append((is_folder, path.exists()))
        if is_folder:
            raise OSError("not supported")

    monkeypatch.setattr(os, "fsync", fsync)
    model.save(path)
    assert synced == [(False, False), (True, True)]


@pytest.mark.skipif(os.name == "nt", reason="needs /dev/fd")
def test_a_model_can_be_saved_to_a_descriptor_that_appends(model, tmp_path):
    with open(path := tmp_path / "m.nb", "ab") as stream:
        model.save(f"/dev/fd/{stream.fileno()}")
        assert os.fstat(stream.fileno()).st_ino == path.stat().st_ino
    assert textnb.load(path).documents_ == 2


def test_a_file_object_gets_the_bytes_of_a_file_and_gives_the_model_back(kind, tmp_path):
    _, model, inputs, _ = kind
    model.save(tmp_path / "m.nb")
    with gzip.open(tmp_path / "m.gz", "wb") as file:
        file.write(b"first")
        model.save(file)
    with gzip.open(tmp_path / "m.gz") as file:
        assert file.read() == b"first" + (tmp_path / "m.nb").read_bytes()
        file.seek(len(b"first"))
        assert_allclose(textnb.load(file).predict_proba(inputs), model.predict_proba(inputs))
        assert not file.closed


def test_mistakes_with_file_objects_are_named(model, tmp_path):
    with open(tmp_path / "m.nb", "wb") as file, pytest.raises(ValueError, match='with "rb"'):
        textnb.load(file)
    with open(tmp_path / "m.nb", "rb") as file, pytest.raises(ValueError, match='with "wb"'):
        model.save(file)
    with pytest.raises(TypeError, match='open it with "wb"'):
        model.save(io.StringIO())
    model.save(file := io.BytesIO())
    with pytest.raises(ValueError, match="seek to where"):
        textnb.load(file)
    with pytest.raises(TypeError, match=r"not bytes.*io\.BytesIO"):
        textnb.load(file.getvalue())
    with pytest.raises(ValueError, match="the file object is damaged or cut short"):
        textnb.load(io.BytesIO(file.getvalue()[:-30]))
