# Three dimensions and a fact table that takes their surrogate keys.
stage:
  - name: dim_part
    sql: select row_number() over (order by p_brand, p_partkey) as part_id, p_partkey, p_brand, p_type, p_size from '{{ data }}/part.parquet'
  - name: dim_supplier
    sql: |
      select row_number() over (order by n_name, s_suppkey) as supplier_id, s_suppkey, s_name, n_name
      from '{{ data }}/supplier.parquet' join '{{ data }}/nation.parquet' on s_nationkey = n_nationkey
  - name: dim_day
    sql: select range::date as day, strftime(range, '%Y%m%d')::int as day_id from range(date '1992-01-01', date '1999-01-01', interval 1 day)
  - name: shipped
    sql: from '{{ data }}/lineitem.parquet' where l_shipdate >= date '1997-01-01'
  - name: fact_shipment
    sql: |
      select day_id, part_id, supplier_id, l_quantity as quantity, l_extendedprice * (1 - l_discount) as net
      from shipped join dim_day on l_shipdate = day join dim_part on l_partkey = p_partkey join dim_supplier on l_suppkey = s_suppkey
  - {type: file, input: dim_part, path: out/dim_part.parquet}
  - {type: file, input: dim_supplier, path: out/dim_supplier.parquet}
  - {type: file, input: dim_day, path: out/dim_day.parquet}
  - {type: file, input: fact_shipment, path: out/fact_shipment.parquet}
