import contextlib
import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest
from safetensors import SafetensorError, deserialize
from safetensors.numpy import save

from gibbslab.core.errors import UserInputError
from gibbslab.core.io import tensors
from gibbslab.core.io.safetensors import read_header, read_into
from gibbslab.core.io.tensors import estimate_memory, read_tensors

Q = np.arange(24.0).reshape(2, 3, 4)


def build_npz(save_arrays=np.savez, **arrays):
    file = io.BytesIO()
    save_arrays(file, **arrays)
    return file.getvalue()


def build_zip(content, name="q.npy", compression=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def build_safetensors(dtype, shape, data):
    header = json.dumps({"q": {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}})
    return len(header).to_bytes(8, "little") + header.encode() + data


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "u1", "?"])
def test_both_formats_load_requested_arrays_and_list_others(dtype):
    arrays = {"q": Q.astype(dtype), "other": Q}
    for file in (build_npz(**arrays), build_npz(np.savez_compressed, **arrays), save(arrays)):
        result = read_tensors(file, ["q"])
        np.testing.assert_array_equal(result.pop("q"), arrays["q"], strict=True)
        assert result == {"other": None}


def test_transposed_and_text_arrays_round_trip():
    result = read_tensors(build_npz(q=Q.T.astype(">f4"), tokens=["é", "😀"]), ["q", "tokens"])
    np.testing.assert_array_equal(result["q"], Q.T)
    assert result["tokens"].tolist() == ["é", "😀"]


def test_bfloat16_is_read_exactly():
    bits = np.array([0x3F80, 0xC020, 0x3E20, 0xFF80], "<u2").tobytes()
    result = read_tensors(build_safetensors("BF16", [2, 2], bits), ["q"])["q"]
    assert result.tolist() == [[1, -2.5], [0.15625, -np.inf]]
    with pytest.raises(UserInputError, match=r"q must hold .* not F8_E4M3"):
        read_tensors(build_safetensors("F8_E4M3", [2], b"ab"), ["q"])


def test_object_arrays_are_not_unpickled(tmp_path):
    class UnpickleProbe:
        def __reduce__(self):
            return (tmp_path / "ran").mkdir, ()

    with pytest.raises(UserInputError, match="q must hold real numbers or text, not object"):
        read_tensors(build_npz(q=np.array([UnpickleProbe()])), ["q"])
    assert not (tmp_path / "ran").exists()


def test_sizes_are_checked_before_decompression(monkeypatch):
    large_archive = build_npz(np.savez_compressed, q=np.zeros(2_500_000), k=Q)
    assert 20e6 < estimate_memory(large_archive) < 21e6
    header = io.BytesIO()
    header_fields = {"descr": "<f8", "fortran_order": False, "shape": (10**8,)}
    np.lib.format.write_array_header_1_0(header, header_fields)
    false_header_archive = build_zip(header.getvalue())
    monkeypatch.setattr(tensors, "MAX_BYTES", 5e6)
    tracemalloc.start()
    try:
        with pytest.raises(UserInputError, match="20 MB once uncompressed, and at most 5 MB"):
            read_tensors(large_archive, ["q"])
        with pytest.raises(UserInputError, match="damaged"):
            read_tensors(false_header_archive, ["q"])
        assert read_tensors(large_archive, ["k"])["k"].shape == Q.shape
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "file",
    [
        b"",
        b"q,k\n1,2\n",
        build_npz(q=Q)[:-30],
        save({"q": Q})[:-1],
        build_zip(b"", "archive/data.pkl"),
        build_zip(b"text"),
        build_zip(build_npz(np.savez, q=Q), compression=zipfile.ZIP_BZIP2),
    ],
    ids=["empty", "table", "cut npz", "cut safetensors", "torch", "no array", "bzip2"],
)
def test_unsupported_file_error_names_the_formats(file):
    assert estimate_memory(file) < 10_000
    with pytest.raises(UserInputError, match=r"not an \.npz, \.npy or \.safetensors file"):
        read_tensors(file, ["q"])


@pytest.mark.parametrize(
    "file",
    [build_npz(q=Q), build_npz(np.savez_compressed, q=Q), save({"q": Q})],
    ids=["npz", "small", "safe"],
)
def test_corrupted_byte_raises_only_value_error(file):
    for offset in range(len(file)):
        damaged = file[:offset] + bytes([file[offset] ^ 0xFF]) + file[offset + 1 :]
        estimate_memory(damaged)
        with contextlib.suppress(ValueError):
            read_tensors(damaged, ["q"])


def is_accepted(read, file):
    try:
        read(file)
    except ValueError, SafetensorError:
        return False
    return True


def test_reader_accepts_same_files_as_safetensors_library():
    valid_file = save({"q": Q[0], "k": np.arange(3, dtype="u1"), "none": Q[:0]}, {"mask": "causal"})
    files = [valid_file + b"\0", *(valid_file[:length] for length in range(len(valid_file) + 1))]
    for offset in range(len(valid_file) - Q[0].nbytes):
        files += [
            valid_file[:offset] + bytes([new_byte]) + valid_file[offset + 1 :]
            for new_byte in b' 019-.,"[]{}e\\\0\xff'
        ]
    for shape in ([-1, -2], [2.0], [True, 2], "", {}, [2**64, 0], None, [[2]], [], [2]):
        files += [build_safetensors("U8", shape, data) for data in (b"", b"a", b"ab")]
    files += [
        build_safetensors(dtype, [4], b"ab") for dtype in ("F4", "F6_E2M3", "F5", 8, None, [])
    ]
    for text in (b"[]", b"{}", b"[" * 9999, b'{"__metadata__":{"a":1}}', b'{"__metadata__":[]}'):
        files.append(len(text).to_bytes(8, "little") + text)
    expected = {file: is_accepted(deserialize, file) for file in files}
    assert 100 < sum(expected.values()) < len(files) / 2
    assert [f for f in files if is_accepted(lambda f: read_tensors(f, []), f) != expected[f]] == []


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_read_into_converts_without_full_copy(dtype):
    array = np.random.default_rng(0).normal(size=(2001, 1000)).astype(dtype)
    file, out = io.BytesIO(save({"q": array})), np.empty((2000, 1000), np.float32)
    tracemalloc.start()
    try:
        read_into(out, file, read_header(file)[0]["q"], offset=1000)
        assert tracemalloc.get_traced_memory()[1] < out.nbytes / 10
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(out, array[1:])
