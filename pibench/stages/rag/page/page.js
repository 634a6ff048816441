const rows = [...document.querySelectorAll(".row")];
const [search, flawed, count] = ["search", "flawed", "count"].map((id) => document.getElementById(id));

function filter() {
  const wanted = search.value.toLowerCase();
  for (const row of rows) {
    const lacksText = wanted !== "" && !row.textContent.toLowerCase().includes(wanted);
    row.hidden = lacksText || (flawed.checked && !row.querySelector(".no"));
  }
  count.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
}

document.getElementById("filters").addEventListener("input", filter);
filter();
