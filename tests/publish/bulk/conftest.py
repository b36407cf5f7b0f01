import pytest

MAPPING = """\
id: https://geoconnex.us/test/gauges/{reference}
landing-page: https://example.org/gauge?id={reference}&view=map,chart
provider: {type: GovernmentOrganization, name: River Survey, url: "https://example.org/"}
places:
  table: places
  type: hyf:HY_HydrometricFeature
  name: {name}
  geometry: {shape}
  elevation: {height-m}
datasets:
  sql: |
    select * from (values
      ('A1', 'Level', timestamp '2020-01-02 03:04:05.5', null), ('A1', 'Flow', null, date '2021-01-01')
    ) t(gauge, variable, began, ended) -- no rows for the others
  link: {gauge: reference}
  name: "{variable} at {place.name}"
  temporal-coverage: "{began}/{ended}"
  variable-measured: {variable}
  distribution: https://example.org/data?of={place.name}
registry:
  image: localhost/test/gauges:latest
  description: River gauges
  contact-email: data@example.org
  documentation: https://example.org/about
  source-code: https://example.org/code
"""
ROWS = '''\
reference,name,shape,height-m
A1,"Mill & ""Weir""",POINT (-3.5312847 51.5),12.50
b/2 é,NA,"LINESTRING (1 2,3 4)",
'''


@pytest.fixture
def gauges(site):
    """A built dataset, and the mapping `gauges` of it. `remap` makes replacements in that."""

    def remap(*changes):
        text = MAPPING
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in text
            text = text.replace(old, new)
        site.write("bulk/gauges.yaml", text)

    site.declare("fields: {reference: text, name: text, shape: geometry, height-m: decimal}")
    site.resource(ROWS)
    site.api.assign("places")
    site.api.build()
    site.remap = remap
    remap()
    return site
