description: Polls a JCDecaux bike feed, and writes one city's stations to an ontology.

parameters:
  url: {description: "The feed, such as https://api.jcdecaux.com/vls/v1/stations"}
  city: Seville
  every: {default: 3, description: Seconds between polls}
  ontology: bikesStreamsets
  device: {description: One that may write to the ontology}
  variable: {default: "", description: "The environment variable that holds its token, which another server needs"}
  server: {default: "", description: "A Headwater or Onesait server, if not this workspace"}
  root-node: {default: "", description: "For Onesait, if the ontology has one"}
  bulk-size: 500
  threads: 1

stages:
  feed:
    type: fragment
    use: bike-feed
    with:
      url: ${url}
      every: ${every}
  cities:
    type: select
    lanes:
      wanted: lower(trim(contract_name)) = lower(trim('${city}'))
    default: others
  bin:
    type: trash
    from: others
  four-fields:
    type: keep
    from: wanted
    fields: [contract_name, number, bike_stands, available_bikes]
  names:
    type: rename
    fields: {contract_name: city, number: id}
  bikes:
    type: ontology
    ontology: ${ontology}
    device: ${device}
    token-env: ${variable}
    url: ${server}
    root-node: ${root-node}
    batch-size: ${bulk-size}
    writers: ${threads}
