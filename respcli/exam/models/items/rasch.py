"""The Rasch model: the 2PL with every discrimination 1."""

from respcli.exam.models.items.two_pl import TwoParameter


class Rasch(TwoParameter):
    name, title = "rasch", "Rasch"
    equal_slopes = True


MODEL = Rasch()
