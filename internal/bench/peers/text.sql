-- Word count, cut as the built-in cuts: at any ASCII white space, with no empty
-- words. The delimiter is a noncharacter, so that a line is one column, and
-- the last two options together make LF, CR LF and CR each end a line.
COPY (
  SELECT word, count(*)
  FROM (
    SELECT unnest(string_split(replace(replace(replace(line, chr(9), ' '), chr(11), ' '), chr(12), ' '), ' ')) AS word
    FROM read_csv(getvariable('input'), columns = {line: 'VARCHAR'}, delim = chr(65535),
      header = false, quote = '', escape = '', auto_detect = false, strict_mode = false, new_line = '\n'))
  WHERE word <> ''
  GROUP BY word ORDER BY word
) TO (getvariable('output')) (FORMAT csv, DELIMITER '\t', HEADER false, QUOTE '');
