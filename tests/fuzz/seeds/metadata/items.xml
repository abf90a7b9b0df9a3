<GDALMetadata>
  <Item name="PLACE" domain="IMAGERY">a &amp;lt; b &amp;#x41;</Item>
  <Item name="STATISTICS_MEAN" sample="0">1</Item>
  <Item name="SCALE" sample="1" role="scale">0.5</Item>
  <Item name="COLORINTERP" sample="0" role="colorinterp">Red</Item>
  <Item name="DESCRIPTION" sample="2" role="description">blue</Item>
</GDALMetadata>
