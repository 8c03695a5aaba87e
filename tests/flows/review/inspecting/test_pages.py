import re

import pandas as pd
import pytest

from tests.support.review import PASSWORD, client_of, find_record, line


def start(client):
    link = re.search(r'href="([^"]+)" data-key="Enter"', client.get("/queue?queue=waste").text)[1]
    return client.get(link.replace("&amp;", "&"))


def test_two_inspectors_get_different_records_and_hear_of_each_other(site, accounts):
    accounts.add("ben", PASSWORD)
    anna, ben = client_of(site, "anna"), client_of(site, "ben")
    hers, his = start(anna).url, start(ben).url
    assert "ben has this record open too" in anna.get(his).text
    next_of_hers = anna.post(hers, data={"verdict": "confirmed", "true_category": "glass"}).url
    assert len({hers.path, his.path, next_of_hers.path}) == 3
    agreeing = ben.post(hers, data={"verdict": "confirmed", "true_category": "glass"})
    assert "anna had already judged it the same way" in agreeing.text and agreeing.url.path != next_of_hers.path
    assert "anna judged it differently: confirmed, truly glass" in ben.post(hers, data={"verdict": "correct"}).text


def test_one_form_saves_one_verdict(store, anna):
    record = f"/records/{find_record(store, 0).reference}"
    anna.post(record, data={"verdict": "correct", "form": "f"})
    assert "already saved as correct" in anna.post(record, data={"verdict": "unsure", "form": "f"}).text
    assert list(store.judgements("waste")["answer"]) == ["correct"]


@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
def test_any_part_of_an_id_finds_it_in_either_case(store, anna):
    ids = ["T0007918", "T0007919", "Ö-5%"]
    store.publish("waste", "run-2", pd.DataFrame([line(number, id=id) for number, id in enumerate(ids)]))
    for sought, found in [("t0007918", ids[:1]), ("7918", ids[:1]), ("791", ids[:2]), ("%", ids[2:]), ("ö", ids[2:])]:
        page = anna.get("/queue", params={"queue": "waste", "id": sought}).text
        assert re.findall(r'class="row-link"[^>]*>([^<]+)', page) == found


def test_a_score_is_put_in_words(store, anna):
    store.publish("waste", "run-2", pd.DataFrame([line(at, score=score) for at, score in enumerate([2, -2, -11.3])]))
    for number, words in enumerate(["Very unusual", "Unusual", "Slightly unusual"]):
        assert f"<dd>{words} <small>" in anna.get(f"/records/{find_record(store, number).reference}").text
