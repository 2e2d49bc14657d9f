# Writes the R files of this folder. Run it here with Rscript.
known <- tibble::tibble(
  id = bit64::as.integer64(c("1001", NA, "-9007199254740993")),
  score = haven::labelled_spss(c(1.5, 99, -3), c(refused = 99), na_values = 99, na_range = c(-9, -1)),
  answer = haven::labelled(c(2L, NA, 1L), c(no = 1L, yes = 2L)),
  series = ts(c(5, 6, 7), start = c(2020, 1), frequency = 12),
  scaled = scale(c(1, 2, 3)),
  pair = cbind(a = 1:3, b = 4:6),
  kind = addNA(factor(c("b", NA, "a"))),
  size = addNA(factor(c("low", NA, "high"), c("low", "high"), ordered = TRUE)),
  day = I(as.Date(c("2026-12-25", NA, "2026-12-26")))
)
save(known, file = "r_classes.RData")

odd <- data.frame(n = 1:2)
odd$price <- structure(c(1.5, 2), class = "money")
saveRDS(odd, "r_unknown.rds")
odd$price <- data.frame(net = 1:2)
saveRDS(odd, "r_nested.rds")
