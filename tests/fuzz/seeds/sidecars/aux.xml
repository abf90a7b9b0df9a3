<PAMDataset>
  <SRS>EPSG:32633</SRS>
  <GCPList Projection="EPSG:4326"><GCP Pixel="1" Line="2" X="3" Y="4" Z="5"/></GCPList>
  <Metadata domain="RPC"><MDI key="LINE_NUM_COEFF">1 2 3</MDI></Metadata>
  <Metadata domain="xml:notes"><note a="1">text</note></Metadata>
  <PAMRasterBand band="1">
    <Description>red</Description><Scale>2</Scale>
    <NoDataValue le_hex_equiv="000000E0FFFFEFC7">-3.4e38</NoDataValue>
  </PAMRasterBand>
  <GeoTransform>0, 1, 0, 0, 0, -1</GeoTransform>
</PAMDataset>
