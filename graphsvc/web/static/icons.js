// One outline for each kind of part, on a grid of 24 by 24.

const OUTLINES = {
  job: "M3 12h4l3-7 4 14 3-7h4",
  rank: "M10 4 8 20M16 4l-2 16M5 9h15M4 15h15",
  victims: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  gpu: "M6 6h12v12H6zM10 10h4v4h-4zM9 3v3M15 3v3M9 18v3M15 18v3M3 9h3M3 15h3M18 9h3M18 15h3",
  nic: "M3 4v16M3 7h18v9H3M8 16v3h8v-3M7 10h4v3H7zM15 11.5h3",
  host: "M4 4h16v7H4zM4 13h16v7H4zM7 7.5h1M7 16.5h1M12 7.5h5M12 16.5h5",
  rack: "M6 3h12v18H6zM6 9h12M6 15h12M9 6h1M9 12h1M9 18h1",
  building: "M5 21V4h10v17M15 10h4v11M3 21h18M9 8h2M9 12h2M9 16h2",
  switch: "M4 8h16M16 4l4 4-4 4M20 16H4M8 12l-4 4 4 4",
  port: "M4 6h16v10h-4v3H8v-3H4zM8 6v4M12 6v4M16 6v4",
  link: "M2 4h6v5H2zM16 15h6v5h-6zM8 6.5h5a2.75 2.75 0 0 1 0 5.5h-2a2.75 2.75 0 0 0 0 5.5h5",
  disk: "M5 6c0-4 14-4 14 0s-14 4-14 0v12c0 4 14 4 14 0V6M5 12c0 4 14 4 14 0",
  nvlink: "M5 5h14v14H5zM5 5l14 14M19 5 5 19",
};
const ALIKE = { dpu: "nic", nvswitch: "switch", storage: "disk" };

export function icon(kind, colour) {
  const outline = OUTLINES[ALIKE[kind] ?? kind] ?? OUTLINES.host;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="96" height="96" viewBox="0 0 24 24"><path d="${outline}" fill="none" stroke="${colour}" stroke-width="1.7" stroke-linecap="round" stroke-linejoin="round"/></svg>`;
  return `data:image/svg+xml,${encodeURIComponent(svg)}`;
}
