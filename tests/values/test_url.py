from tests.values.cells import ENGLAND, both_profiles, harmonised, kept, refused


@both_profiles
def test_a_known_scheme_and_a_dotted_host_are_needed(site, profile):
    table = kept(
        "http://example.org",
        "https://www.example.org/A/b.pdf?x=1&y=%20#Top",
        "https://example.org:8443/",
        "https://example.org?q=1",
        "https://bücher.example/ö",
        "ftp://example.org/a",
        "ftps://example.org/a",
    ) | refused(
        "invalid URI",
        "www.example.org",
        "http://intranet/a.pdf",
        "http:/example.org",
        "https://",
        "https://.org",
        "mailto:a@example.org",
        "sftp://example.org",
        "see https://example.org",
    )
    assert harmonised(site, "url", table, profile) == table


def test_england_removes_white_space(site):
    table = dict.fromkeys(
        ["https://example.org/a b", "https:// example.org/\r\nab"], "https://example.org/ab"
    )
    assert harmonised(site, "url", table, ENGLAND) == table
