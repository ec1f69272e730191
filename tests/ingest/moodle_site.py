"""A simulated class at a Moodle quiz: the three downloads that a teacher gets, and the truth."""

import csv
import random
from collections import defaultdict
from datetime import datetime, timedelta

#: Page 2 shows a description, and the last question is drawn from a bank.
PAGES = {"Q1": 1, "Q2": 3, "Q3": 4}
BANK = {"Unit of work?": "joule", "Unit of power?": "watt", "Unit of force?": "newton"}
ABOUT = ["Last name", "First name", "Email address", "State", "Started on", "Completed"]
ABOUT += ["Time taken", "Grade/3.00"]
LOG = ["Time", "User full name", "Affected user", "Event context", "Component", "Event name"]
LOG += ["Description", "Origin", "IP address"]


class Site:
    """``truth`` holds the lengths of the visits of each address, attempt number and page."""

    def __init__(self, seed=0):
        self.rng = random.Random(seed)
        self.grades, self.responses, self.log = [], [], []
        self.truth, self.attempts, self.ids = defaultdict(list), defaultdict(int), 0

    def sit(self, user, name, start, route=None, submits=True, preview=False):
        """A step of the route is a page, its seconds, and perhaps False if it is not left."""
        rng, mail, now = self.rng, f"u{user}@example.org", start
        if route is None:
            pages = [1, 2, 3, 4, *rng.sample([1, 3], rng.randint(0, 2))]
            route = [(page, rng.choice([0, 1, 4, 15, 40, 200])) for page in pages]
        self.ids += 1
        self.attempts[mail] += 1
        attempt = f"attempt with id '{self.ids}'"

        def note(text):
            self.log.append((now, name, f"The user with id '{user}' has {text} for the quiz."))

        note(f"had their {attempt} previewed" if preview else f"started the {attempt}")
        for page, seconds, *stays in route:
            note(f"viewed page '{page}' of the {attempt}")
            now += timedelta(seconds=seconds)
            self.truth[mail, self.attempts[mail], page].append(seconds)
            if not stays:
                note(f"updated responses on page '{page}' of the {attempt}")
        if submits:
            note(f"viewed the summary for the {attempt}")
            now += timedelta(seconds=7)
            note(f"submitted the {attempt}")
        if not preview:
            self._mark([*name.split()[::-1], mail], start, now if submits else None, route)
        return self

    def _mark(self, who, start, end, route):
        rng, began = self.rng, f"{start.day} {start:%B %Y  %I:%M %p}"
        if end is None:
            self.grades.append([*who, "In progress", began, *"-" * 6])
            self.responses.append([*who, "In progress", began, *"-" * 12])
            return
        drawn = rng.choice(sorted(BANK))
        questions = [
            ("Pick: the even ones", ["2", "3", "4", "5"], ["2", "4"]),
            ("Sodium?", [], ["Na"]),
            (drawn, sorted(BANK.values()), [BANK[drawn]]),
        ]
        marks, cells = [], []
        for page, (text, options, key) in zip(PAGES.values(), questions, strict=True):
            shown = rng.sample(options, len(options))
            answer = key if rng.random() < 0.6 else rng.sample(options or ["NA"], len(key))
            seen = page in [step[0] for step in route]
            marks.append(f"{sorted(answer) == key:.2f}" if seen else "-")
            given, right = (
                "; ".join(sorted(each, key=(shown or each).index)) for each in (answer, key)
            )
            cells += [
                f"{text}: {'; '.join(shown)}" if shown else text,
                given if seen else "-",
                right,
            ]
        minutes, seconds = divmod(int((end - start).total_seconds()), 60)
        row = [*who, "Finished", began, f"{end.day} {end:%B %Y  %I:%M %p}"]
        row += [f"{minutes} mins {seconds} secs", f"{marks.count('1.00'):.2f}"]
        self.grades.append(row + marks)
        self.responses.append(row + cells)

    def write(self, folder, stamp="%d/%m/%y, %H:%M:%S", name=""):
        """Write grades.csv, responses.csv and logs.csv, and return their paths."""
        words = ("Question", "Response", "Right answer")
        events = sorted(self.log, key=lambda event: event[0])[::-1]
        files = {
            "grades": [[*ABOUT, *(f"Q. {n} /1.00" for n in "123")], *self.grades],
            "responses": [[*ABOUT, *(f"{w} {n}" for n in "123" for w in words)], *self.responses],
            "logs": [
                LOG,
                *(
                    [when.strftime(stamp), who, who, "Quiz: One", "Quiz", "Event", what, "web", ""]
                    for when, who, what in events
                ),
            ],
        }
        for stem, rows in files.items():
            with open(folder / f"{name}{stem}.csv", "w", newline="") as file:
                csv.writer(file).writerows(rows)
        return [folder / f"{name}{stem}.csv" for stem in files]


def a_class(students=24, seed=0, day=datetime(2030, 3, 4, 9)):
    """Pairs of namesakes sit at once. Some sit twice, one never submits, and a teacher previews."""
    site = Site(seed).sit(1, "Teacher One", day, preview=True)
    for user in range(10, 10 + students):
        start = day + timedelta(minutes=user // 2 * 7, seconds=site.rng.randrange(60))
        site.sit(user, f"Student N{user // 2}", start)
        if user % 5 == 0:
            site.sit(user, f"Student N{user // 2}", start + timedelta(days=1))
    return site.sit(2, "Student Late", day, submits=False)
