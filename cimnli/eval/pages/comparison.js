// Shows the differences in the metric that the address names.
function showMetric() {
  const options = [...byId("metric").options].map((option) => option.value);
  byId("metric").value = options.includes(address.get("metric")) ? address.get("metric") : options[0];
  for (const section of document.querySelectorAll("[data-metric]")) {
    section.hidden = section.dataset.metric !== byId("metric").value;
  }
}

byId("metric").onchange = (event) => address.go({ metric: event.target.value });
address.watch(showMetric);
