import pytest

from scoring import quantity_in

WHOLE = [
    ("It held at 5 MPa.", "5 MPa"),
    ("5 MPa", "5 MPa"),
    ("from 15 MPa to 5 MPa", "5 MPa"),
    ("(about ~5 MPa)", "5 MPa"),
    ("it held.5 MPa was next", "5 MPa"),
    ("at −5 MPa", "−5 MPa"),
    ("1,200 kg", "1,200 kg"),
    ("5–10 MPa", "5–10 MPa"),
    ("a 10 nm-thick film", "10 nm"),
    ("5 mol% Mg", "5 mol%"),
    ("3% H2O", "3%"),
    ("5 V/10 A", "5 V"),
    ("5 mm × 10 mm", "5 mm"),
    ("5 mm × 20 mm", "20 mm"),
    ("0.1 Ω cm2 at 600 °C", "0.1 Ω cm2"),
    ("0.1 Ω cm2 600 °C", "600 °C"),
    ("0.7 A cm−2.5,6", "0.7 A cm−2"),
    ("2 × 10−3 S cm−1", "2 × 10−3 S cm−1"),
    ("158, 120 and 90 mW", "158"),
    ("5 MPa as before", "5 MPa"),
    ("试样在5MPa压力下", "5MPa"),
    ("重25千克左右", "25千克"),
    ("温度为3,在800℃下", "800℃"),
    ("압력은 5MPa이다", "5MPa"),
    ("重さは5キロです", "5キロ"),
]

PIECES = [
    *(
        (f"at {left}5 MPa", "5 MPa")
        for left in ["2", "２", "0.", ".", "0,", "-", "−", "− ", "–", "+", "±", "1e"]
    ),
    *((f"at {left}5 MPa", "5 MPa") for left in ["10^", "1/", "3–", "9 ± ", "10−"]),
    *(
        (f"a 5 m{right} gap", "5 m")
        for right in ["m", "²", "2", "^2", "/s", " / s", "·s", " s−1", " s⁻¹", "−1"]
    ),
    *(
        (f"is 5{right}.", "5")
        for right in ["0", ".5", ",000", " 000", "%", " °C", " MPa", "e3", " × 10³", "万"]
    ),
    ("0.2 Ωcm2", "0.2"),
    ("800 oC", "800"),
    ("a 40-nm-thick film", "40"),
    ("1.05 V", "1."),
    ("5 S/cm", "5 S/"),
    ("1,200 kg", "200 kg"),
    ("1 200 kg", "200 kg"),
    ("1\u202f200 kg", "200 kg"),
    ("3 × 105 Pa", "105 Pa"),
    ("10-5 MPa", "-5 MPa"),
    ("La0.6 g", "0.6 g"),
    ("5 m per second", "5 m"),
    ("0.1 Ω cm2", "0.1 Ω"),
    ("0.1 Ω cm2", "0.1 Ω cm"),
    ("500 mW cm−2", "500 mW"),
    ("200 mA h g−1", "200 mA h"),
    ("5 MPa√m", "5 MPa"),
    ("2%/kh", "2%"),
    ("5 °C", "5 °"),
    ("5 mPa", "5 MPa"),
    ("5MPa", "5 MPa"),
    ("25千克", "5千克"),
    ("1万5千克", "5千克"),
    ("二十五千克", "五千克"),
    ("零下5度", "5度"),
    ("5米每秒", "5米"),
    ("5千瓦时", "5千瓦"),
    ("5キログラム", "5キロ"),
    ("anything", ""),
]


@pytest.mark.parametrize(("quote", "literal"), WHOLE)
def test_a_whole_quantity_is_found(quote, literal):
    assert quantity_in(quote, literal)


@pytest.mark.parametrize(("quote", "literal"), PIECES)
def test_a_piece_of_another_quantity_is_not(quote, literal):
    assert not quantity_in(quote, literal)
