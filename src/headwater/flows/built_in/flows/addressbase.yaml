description: Loads AddressBase Premium supplies and their updates, in tiles or volumes, zipped or not.

parameters:
  supply: {path: true, description: The folder that holds the supply}
  connection: {default: "", description: "A database, if not the workspace"}
  writers: {default: 2, description: Connections to load a database over}

stages:
  supply:
    type: supply
    path: ${supply}
  records:
    type: select
    lanes:
      header: column1 = '10'
      street: column1 = '11'
      street-descriptor: column1 = '15'
      blpu: column1 = '21'
      cross-reference: column1 = '23'
      lpi: column1 = '24'
      delivery-point: column1 = '28'
      metadata: column1 = '29'
      successor: column1 = '30'
      organisation: column1 = '31'
      classification: column1 = '32'
      trailer: column1 = '99'

  header-columns:
    type: name
    from: records.header
    fields: [record_identifier, custodian_name, local_custodian_code, process_date, volume_number,
      entry_date, time_stamp, version, file_type]
  header:
    type: fragment
    use: addressbase-table
    with:
      table: header
      key: [_file]
      connection: ${connection}
      mode: upsert
      order: []
      delete-when: ""
      sound: "true"
      version: text

  street-columns:
    type: name
    from: records.street
    fields: [record_identifier, change_type, pro_order, usrn, record_type, swa_org_ref_naming, state,
      state_date, street_surface, street_classification, version, street_start_date, street_end_date,
      last_update_date, record_entry_date, street_start_x, street_start_y, street_start_lat,
      street_start_long, street_end_x, street_end_y, street_end_lat, street_end_long, street_tolerance]
  street:
    type: fragment
    use: addressbase-table
    with: {table: street, key: [usrn], connection: "${connection}", writers: "${writers}"}

  street-descriptor-columns:
    type: name
    from: records.street-descriptor
    fields: [record_identifier, change_type, pro_order, usrn, street_description, locality, town_name,
      administrative_area, language, start_date, end_date, last_update_date, entry_date]
  street-descriptor:
    type: fragment
    use: addressbase-table
    with: {table: street_descriptor, key: [usrn, language], connection: "${connection}", writers: "${writers}"}

  blpu-columns:
    type: name
    from: records.blpu
    fields: [record_identifier, change_type, pro_order, uprn, logical_status, blpu_state, blpu_state_date,
      parent_uprn, x_coordinate, y_coordinate, latitude, longitude, rpc, local_custodian_code, country,
      start_date, end_date, last_update_date, entry_date, addressbase_postal, postcode_locator,
      multi_occ_count]
  blpu:
    type: fragment
    use: addressbase-table
    with: {table: blpu, key: [uprn], connection: "${connection}", writers: "${writers}"}

  cross-reference-columns:
    type: name
    from: records.cross-reference
    fields: [record_identifier, change_type, pro_order, uprn, xref_key, cross_reference, version, source,
      start_date, end_date, last_update_date, entry_date]
  cross-reference:
    type: fragment
    use: addressbase-table
    with: {table: cross_reference, key: [xref_key], connection: "${connection}", writers: "${writers}"}

  lpi-columns:
    type: name
    from: records.lpi
    fields: [record_identifier, change_type, pro_order, uprn, lpi_key, language, logical_status, start_date,
      end_date, last_update_date, entry_date, sao_start_number, sao_start_suffix, sao_end_number,
      sao_end_suffix, sao_text, pao_start_number, pao_start_suffix, pao_end_number, pao_end_suffix,
      pao_text, usrn, usrn_match_indicator, area_name, level, official_flag]
  lpi:
    type: fragment
    use: addressbase-table
    with: {table: lpi, key: [lpi_key], connection: "${connection}", writers: "${writers}"}

  delivery-point-columns:
    type: name
    from: records.delivery-point
    fields: [record_identifier, change_type, pro_order, uprn, udprn, organisation_name, department_name,
      sub_building_name, building_name, building_number, dependent_thoroughfare, thoroughfare,
      double_dependent_locality, dependent_locality, post_town, postcode, postcode_type,
      delivery_point_suffix, welsh_dependent_thoroughfare, welsh_thoroughfare,
      welsh_double_dependent_locality, welsh_dependent_locality, welsh_post_town, po_box_number,
      process_date, start_date, end_date, last_update_date, entry_date]
  delivery-point:
    type: fragment
    use: addressbase-table
    with: {table: delivery_point, key: [udprn], connection: "${connection}", writers: "${writers}"}

  metadata-columns:
    type: name
    from: records.metadata
    fields: [record_identifier, gaz_name, gaz_scope, ter_of_use, linked_data, gaz_owner, ngaz_freq,
      custodian_name, custodian_uprn, local_custodian_code, co_ord_system, co_ord_unit, meta_date,
      class_scheme, gaz_date, language, character_set]
  metadata:
    type: fragment
    use: addressbase-table
    with:
      table: metadata
      key: [_file]
      connection: ${connection}
      mode: upsert
      order: []
      delete-when: ""
      sound: "true"

  successor-columns:
    type: name
    from: records.successor
    fields: [record_identifier, change_type, pro_order, uprn, succ_key, start_date, end_date,
      last_update_date, entry_date, successor]
  successor:
    type: fragment
    use: addressbase-table
    with: {table: successor, key: [succ_key], connection: "${connection}", writers: "${writers}"}

  organisation-columns:
    type: name
    from: records.organisation
    fields: [record_identifier, change_type, pro_order, uprn, org_key, organisation, legal_name, start_date,
      end_date, last_update_date, entry_date]
  organisation:
    type: fragment
    use: addressbase-table
    with: {table: organisation, key: [org_key], connection: "${connection}", writers: "${writers}"}

  classification-columns:
    type: name
    from: records.classification
    fields: [record_identifier, change_type, pro_order, uprn, class_key, classification_code, class_scheme,
      scheme_version, start_date, end_date, last_update_date, entry_date]
  classification:
    type: fragment
    use: addressbase-table
    with: {table: classification, key: [class_key], connection: "${connection}", writers: "${writers}"}

  trailer-columns:
    type: name
    from: records.trailer
    fields: [record_identifier, next_volume_number, record_count, entry_date, time_stamp]
  trailer:
    type: fragment
    use: addressbase-table
    with:
      table: trailer
      key: [_file]
      connection: ${connection}
      mode: upsert
      order: []
      delete-when: ""
      sound: "true"

views:
  # One line for each delivery point and each LPI, in SQL that every database takes.
  address:
    connection: ${connection}
    sql: |
      select uprn, 'postal' as kind, concat_ws('', udprn) as address_key, 'ENG' as language, 1 as logical_status,
        concat_ws(', ', department_name, organisation_name, sub_building_name, building_name,
          case when po_box_number is null
            then nullif(concat_ws(' ', nullif(building_number, 0), coalesce(dependent_thoroughfare, thoroughfare)), '')
            else concat_ws(', ', nullif(building_number, 0), concat_ws(' ', 'PO BOX', po_box_number),
              coalesce(dependent_thoroughfare, thoroughfare)) end,
          case when dependent_thoroughfare is not null then thoroughfare end,
          double_dependent_locality, dependent_locality, post_town, postcode) as address,
        postcode
      from delivery_point
      union all
      select l.uprn, 'geographic', l.lpi_key, l.language, l.logical_status,
        concat_ws(', ', o.organisation, l.sao_text,
          nullif(concat_ws('-', nullif(concat_ws('', nullif(l.sao_start_number, 0), l.sao_start_suffix), ''),
            nullif(concat_ws('', nullif(l.sao_end_number, 0), l.sao_end_suffix), '')), ''),
          l.pao_text,
          nullif(concat_ws(' ',
            nullif(concat_ws('-', nullif(concat_ws('', nullif(l.pao_start_number, 0), l.pao_start_suffix), ''),
              nullif(concat_ws('', nullif(l.pao_end_number, 0), l.pao_end_suffix), '')), ''),
            s.street_description), ''),
          s.locality, s.town_name,
          case when s.administrative_area = s.town_name then null else s.administrative_area end,
          b.postcode_locator),
        b.postcode_locator
      from lpi l
      left join blpu b on b.uprn = l.uprn
      left join street_descriptor s on s.usrn = l.usrn and s.language = l.language
      left join (select distinct uprn, organisation from organisation) o on o.uprn = l.uprn
  # Supplies do hold rows that point at nothing. They are loaded, and listed here.
  address_orphan:
    connection: ${connection}
    sql: |
      select 'lpi' as source, lpi_key as source_key, 'street' as missing, usrn as reference
        from lpi l where not exists (select 1 from street s where s.usrn = l.usrn)
      union all select 'street_descriptor', concat_ws(' ', d.usrn, d.language), 'street', d.usrn
        from street_descriptor d where not exists (select 1 from street s where s.usrn = d.usrn)
      union all select 'blpu', concat_ws('', c.uprn), 'blpu', c.parent_uprn
        from blpu c where c.parent_uprn is not null and not exists (select 1 from blpu b where b.uprn = c.parent_uprn)
      union all select r.source, r.source_key, 'blpu', r.uprn from (
        select 'lpi' as source, lpi_key as source_key, uprn from lpi
        union all select 'delivery_point', concat_ws('', udprn), uprn from delivery_point
        union all select 'cross_reference', xref_key, uprn from cross_reference
        union all select 'classification', class_key, uprn from classification
        union all select 'organisation', org_key, uprn from organisation
        union all select 'successor', succ_key, uprn from successor
      ) r where not exists (select 1 from blpu b where b.uprn = r.uprn)
