"""Small files of named squares, for the tests of what is one thing."""


def declare_areas(site):
    site.declare("entities: [100, 199]\nfields: {reference: text, name: text, geometry: multipolygon}")


def square(x, side=1):
    return f"POLYGON (({x} 0,{x + side} 0,{x + side} {side},{x} {side},{x} 0))"


def areas(*rows):
    return "reference,name,geometry\n" + "".join(f'{ref},{name},"{wkt}"\n' for ref, name, wkt in rows)
