# Raw JSON is cleaned, and split into good rows, rejects and a count.
stage:
  - {name: raw, sql: "from '{{ text }}/orders.jsonl'"}
  - name: typed
    sql: |
      select o_orderkey as id, o_custkey as customer, o_orderdate::date as day, o_totalprice::decimal(15, 2) as total,
        split_part(o_orderpriority, '-', 1)::int as priority, lower(trim(o_comment)) as note
      from raw
  - name: judged
    sql: select *, case when total < 2000 then 'too small' when note like '%special%requests%' then 'manual' end as problem from typed
  - name: accepted
    sql: select * exclude (problem) from judged where problem is null
  - name: rejected
    sql: select id, problem from judged where problem is not null
  - name: audit
    sql: select problem, count(*) as n, sum(total) as total from judged group by all
  - {type: file, input: accepted, path: out/accepted.parquet}
  - {type: file, input: rejected, path: out/rejected.csv}
  - {type: file, input: audit, path: out/audit.csv}
