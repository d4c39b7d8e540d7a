# Suppliers are scored on delay and margin, ranked within their nation, and the worst are listed.
stage:
  - {name: lineitem, sql: "from '{{ data }}/lineitem.parquet'"}
  - {name: offers, sql: "from '{{ data }}/partsupp.parquet'"}
  - {name: supplier, sql: "from '{{ data }}/supplier.parquet'"}
  - name: delays
    sql: select l_suppkey as id, count(*) filter (l_receiptdate > l_commitdate) * 1000 // count(*) as late_per_mille from lineitem group by all
  - name: margins
    sql: select l_suppkey as id, sum(l_extendedprice - ps_supplycost * l_quantity) as margin from lineitem join offers on l_partkey = ps_partkey and l_suppkey = ps_suppkey group by all
  - name: scores
    sql: select s_name, s_nationkey, late_per_mille, margin, ntile(10) over (partition by s_nationkey order by late_per_mille, s_name) as decile from supplier join delays on id = s_suppkey join margins using (id)
  - name: worst
    sql: select s_name, late_per_mille from scores where decile = 10
  - {type: file, input: scores, path: out/scores.parquet}
  - {type: file, input: worst, path: out/worst.csv}
