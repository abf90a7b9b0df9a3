<Dimap_Document><NTILES_SIZE nrows="2" ncols="3"/><Global_RFM>
<Inverse_Model><LINE_NUM_COEFF_20>1e-3</LINE_NUM_COEFF_20></Inverse_Model>
<RFM_Validity><LINE_OFF>5</LINE_OFF></RFM_Validity>
</Global_RFM></Dimap_Document>
