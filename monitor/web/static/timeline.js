// A click on the timeline selects the frame nearest to that time, not the first of the segment.
document.querySelector(".timeline").addEventListener("click", (event) => {
  const timeline = event.currentTarget;
  const { left, width } = timeline.getBoundingClientRect();
  const [start, end] = [timeline.dataset.start, timeline.dataset.end].map(Date.parse);
  const at = Math.min(start + ((end - start) * (event.clientX - left)) / width, end - 1000);
  event.preventDefault();
  location.href = `?at=${new Date(Math.max(at, start)).toISOString()}#day`;
});
