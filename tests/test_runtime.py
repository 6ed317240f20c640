import pytest

from headhunter_tf.runtime import has_fast_bfloat16


@pytest.mark.parametrize(
    ("vendor", "flags", "expected"),
    [
        ("AuthenticAMD", "avx2", False),
        ("AuthenticAMD", "avx512f avx512_bf16", True),
        ("GenuineIntel", "avx512f avx512_bf16", False),
        ("GenuineIntel", "avx512f avx512_bf16 amx_bf16", True),
    ],
)
def test_bfloat16_is_chosen_only_where_it_is_faster(vendor, flags, expected):
    assert has_fast_bfloat16(f"vendor_id\t: {vendor}\nflags\t\t: fpu {flags}\n") == expected
