# Spark reads the first three queries. The others hold what only ulc reads exactly.
settings: {timezone: America/Sao_Paulo}
stage:
  - name: typed
    type: jdbc
    url: "{{ url }}"
    query: |
      select true as flag, (-32768)::int2 as small, 9223372036854775807 as "Large one", 0.1::float4 as single,
        '-Infinity'::float8 as endless, 1 / 3::float8 as third, (-0.50)::numeric(38, 20) as exact,
        date '1582-10-10' as skipped_day, timestamp '2018-11-04 00:30:00.000001' as skipped_hour,
        timestamptz '1900-01-01 00:00:00' as local_mean_time, (timestamptz '2024-01-01 01:00+00')::date as local_day,
        'a '::char(4) as padded, '' as empty, E'it''s \\ "${x}" 键\n' as awkward, '{"a": 1.10}'::jsonb as document
      union all select false, null, null, null, 'NaN', null, null::numeric(38, 20), null, null, null, null, null, null, null, null
  - {type: file, input: typed, path: out/typed.parquet}
  - name: sales
    type: jdbc
    url: "{{ url }}"
    query: select n, n % 3 as shop, gen_random_uuid() as unused from generate_series(1, 25000) n
  - {name: shops, sql: "select shop, sum(n) as total from sales where n > 10 group by all order by shop"}
  - {type: file, input: shops, path: out/shops.csv}
  - {name: sorted, type: jdbc, url: "{{ url }}", query: "select n from generate_series(1, 50) n order by md5(n::text)"}
  - {type: file, input: sorted, path: out/sorted.csv}
  - {name: ancient, type: jdbc, url: "{{ url }}", query: "select date '0044-03-15 BC' as day"}
  - {type: file, input: ancient, path: out/ancient.parquet}
  - {name: unbounded, type: jdbc, url: "{{ url }}", query: "select 1.25::numeric as amount, time '12:00' as noon"}
  - {type: file, input: unbounded, path: out/unbounded.parquet}
  - {type: jdbc, url: "jdbc:sqlite:shops.db", input: shops, table: shops}
  - {name: stored, type: jdbc, url: "jdbc:sqlite:shops.db", query: select * from shops}
  - {name: largest, sql: select max(total) as total from stored}
  - {type: file, input: largest, path: out/largest.csv}
