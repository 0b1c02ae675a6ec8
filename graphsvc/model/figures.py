"""Measurements as people read them."""


def rounded(value: float, digits: int = 2) -> str:
    """To that many significant digits, with no exponent on large values: 12,000, not 1.2e+04."""
    text = f"{value:.{digits}g}"
    return f"{float(text):,.0f}" if "e+" in text else text
