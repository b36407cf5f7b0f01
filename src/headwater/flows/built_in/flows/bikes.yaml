description: Polls a JCDecaux bike feed, and appends one city's stations to a table.

parameters:
  url: {description: "The feed, such as https://api.jcdecaux.com/vls/v1/stations"}
  city: Seville
  every: {default: 3, description: Seconds between polls}
  table: bikes
  connection: {default: "", description: "A database, if not the workspace"}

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
  types:
    type: convert
    fields: {city: text, id: integer, bike_stands: integer, available_bikes: integer}
    required: [id]
  bikes:
    type: table
    table: ${table}
    connection: ${connection}
    batch-size: 500
