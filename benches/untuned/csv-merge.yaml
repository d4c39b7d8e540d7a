# Two CSV exports are cleaned and joined: each customer's latest order, and the customers with none.
stage:
  - name: people
    sql: select c_custkey as id, trim(c_name) as name, replace(c_phone, '-', '') as phone, lower(c_mktsegment) as segment from '{{ text }}/customer.csv'
  - name: latest
    sql: select o_custkey as id, o_orderdate as day, o_totalprice as total from '{{ text }}/orders.csv' qualify row_number() over (partition by o_custkey order by o_orderdate desc, o_orderkey) = 1
  - name: contacts
    sql: from people left join latest using (id)
  - name: prospects
    sql: select id, name, phone from contacts where day is null
  - name: recency
    sql: select segment, year(day) as year, count(*) as customers from contacts where day is not null group by all
  - {type: file, input: contacts, path: out/contacts.parquet}
  - {type: file, input: prospects, path: out/prospects.csv}
  - {type: file, input: recency, path: out/recency.csv}
