description: Types one kind of AddressBase Premium record, and writes its table.

parameters:
  table:
  key:
  connection: ""
  writers: 2
  # Headers, metadata and trailers describe files, so they are never updated.
  mode: mirror
  order: [pro_order]
  delete-when: change_type = 'D'
  sound: change_type in ('I', 'U', 'D')
  version: integer

stages:
  changes:
    type: validate
    conditions: ["${sound}"]
  types:
    type: convert
    where-present: true
    fields:
      "*_date": date
      time_stamp: time
      version: ${version}
      scheme_version: decimal(2,1)
      x_coordinate: decimal(9,2)
      y_coordinate: decimal(9,2)
      "*_x": decimal(9,2)
      "*_y": decimal(9,2)
      latitude: decimal(9,7)
      longitude: decimal(9,7)
      "*_lat": decimal(9,7)
      "*_long": decimal(9,7)
      # Every integer has 64 bits, which a UPRN needs.
      "*uprn": integer
      successor: integer
      usrn: integer
      udprn: integer
      po_box_number: text
      "*_number": integer
      "*_count": integer
      "*state": integer
      record_identifier: integer
      record_type: integer
      pro_order: integer
      logical_status: integer
      rpc: integer
      local_custodian_code: integer
      swa_org_ref_naming: integer
      street_surface: integer
      street_classification: integer
      street_tolerance: integer
  table:
    type: table
    table: ${table}
    connection: ${connection}
    writers: ${writers}
    mode: ${mode}
    key: ${key}
    order: ${order}
    delete-when: ${delete-when}
